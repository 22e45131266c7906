// A reader who moves about the report must never lose their place, or be shown less than they think.
import assert from "node:assert/strict";
import { test } from "node:test";
import { PRINTS_OR_PINCHES, pixels, until } from "./browser.mjs";
import { PHONE, clickCell, detail, find, showRail, simulate, summary, table, view } from "./runs.mjs";

const fleet = simulate(
  `hosts = "gpu[001-096]"\nrails = 3\nhosts_per_switch = 16\nfailure_time = "20ms"\nclos = { spines = 2, lldp = true }
  faults = [
    { kind = "drop", hosts = "gpu090", rail = 0, direction = "out" },
    { kind = "drop", cable = "leaf2:spine2", rail = 1, direction = "out" },
    { kind = "drop-cm", hosts = "gpu040", peers = "gpu003", rail = 2, direction = "out" },
    { kind = "loss", hosts = "gpu040", rail = 0, direction = "in", share = 0.01 },
  ]`,
  ["--duration", "2ms"],
);
const numberOf = (cause) => summary(fleet).findings.findIndex((own) => own.cause === cause) + 1;
const isInSight = (page, part) => page.$eval(part, (own) => own.getBoundingClientRect().top < innerHeight && own.getBoundingClientRect().bottom > 0);

/** All that a link has to carry. */
async function seen(page) {
  const texts = await Promise.all(["#caption", "#detail", "#host", "#zoomed-words"].map((part) => page.textContent(part)));
  return [...texts, await page.evaluate("heatMap.zoomWords()"), await page.evaluate("state.at")];
}

async function assertLinkShowsTheSame(t, page) {
  const other = await view(t, fleet, {}, await page.evaluate("location.hash"));
  assert.deepEqual(await seen(other), await seen(page));
  return other;
}

test("the address gives what is on the screen, and Back the view before", async (t) => {
  const page = await view(t, fleet);
  const views = [await seen(page)];
  const steps = [
    async () => { for (const text of ["g", "gp", "gpu0", "gpu050"]) await find(page, text); },
    () => find(page, "gpu090"),
    () => showRail(page, 2),
    () => clickCell(page, "gpu040", "gpu003").then(() => until(page, `location.hash.includes("gpu003")`)),
    () => page.click(`#detail a[href^="#finding"]`).then(() => until(page, `location.hash.includes("at=finding")`)),
  ];
  for (const step of steps) {
    await step();
    views.push(await seen(page));
    const other = await assertLinkShowsTheSame(t, page);
    assert.ok(await isInSight(other, `#${views.at(-1).at(-1)}`));
  }
  assert.deepEqual([await page.textContent("#host"), await page.inputValue("#find")], ["", ""], "gpu090 was left for a cell of others");
  for (const earlier of views.slice(0, -1).reverse()) {
    await page.evaluate("new Promise((done) => { addEventListener('popstate', () => followAddress().then(done), { once: true }); history.back(); })");
    assert.deepEqual(await seen(page), earlier);
  }
});

test("a zoom is shown with a way out, and a rail's button shows all of it", async (t) => {
  const page = await view(t, fleet, {}, "#rail=0");
  const failed = await pixels(page, "fail");
  assert.ok(!(await page.isVisible("#zoomed")));
  for (const leave of [() => showRail(page, 0), () => page.click("#unzoom").then(() => showRail(page, 0))]) {
    await find(page, "gpu005/sim_2:1");
    assert.match(await page.textContent("#zoomed:visible"), /Zoomed in on \d\d of 96 ports/);
    await leave();
    assert.deepEqual([await page.isVisible("#zoomed"), await pixels(page, "fail")], [false, failed]);
  }
  await page.click("#zoom-in");
  await until(page, `location.hash.includes("zoom=")`);
  await assertLinkShowsTheSame(t, page);
});

test("the search finds a cell on its worst rail, a name without its zeros, an address and a spine", async (t) => {
  const page = await view(t, fleet);
  await find(page, "gpu040 -> gpu003");
  const [cell] = await detail(page);
  assert.deepEqual([cell.heading, cell.status], ["gpu040/sim_2:1 → gpu003/sim_2:1", "fail"]);
  await find(page, "gpu37");
  assert.match(await page.textContent("#host h3"), /^gpu037 /);
  const { address } = table(fleet, "ports.csv").find((row) => row.host === "gpu061" && row.rail === "1");
  for (const text of [address, address.split("/")[0]]) {
    await find(page, "");
    await find(page, text);
    assert.equal(await page.textContent("#detail h4"), "gpu061/sim_1:1");
  }
  await find(page, table(fleet, "cables.csv").find((row) => row.status === "fail").to_address);
  assert.match(await page.textContent("#matches li"), new RegExp(`leaf2.*: fail, finding number ${numberOf("partial-path")}$`));
});

test("a held-back host says why, leads to its finding, and is not to be opened", async (t) => {
  const page = await view(t, fleet, {}, "#host=gpu020");
  assert.match(await page.textContent("#reason"), /^held back: the cable from .*leaf2/);
  assert.match(await page.textContent("#held-back"), /^Do not open this host/);
  await page.click("#host ul a");
  await until(page, `location.hash.includes("at=finding-${numberOf("partial-path")}")`);
  assert.ok(await isInSight(page, `#finding-${numberOf("partial-path")}`));
  await find(page, "gpu090");
  assert.equal(await page.locator("#held-back").count(), 0);
});

test("loss is a view of the matrix, and part of a host's page", async (t) => {
  const page = await view(t, fleet, {}, "#rail=0&view=loss&host=gpu040");
  const rows = table(fleet, "loss.csv").filter((row) => row.rail === "0" && row.dst_host === "gpu040" && Number(row.lost) > 0 && row.src_host !== "gpu090");
  await clickCell(page, rows[0].src_host, "gpu040");
  const [shown] = await detail(page);
  assert.equal(shown.datagrams.replaceAll(",", ""), `${rows[0].lost} of ${rows[0].sent} lost`);
  assert.match(await page.evaluate("heatMap.painter.text(0, heatMap.sheet.find(heatMap.order[heatMap.chosen[1]], heatMap.order[heatMap.chosen[0]]), 64)"), /^(0\.[6-9]\d?|1(\.\d)?)%~$/);
  assert.ok((await pixels(page, "flaky")) > 0 && (await pixels(page, "panel")) > (await pixels(page, "pass")), "most pairs are not counted");
  assert.match(await page.textContent(`#host .port [data-field="Datagrams lost"]`), / out, [1-9][\d,]+ of [\d,]+ in$/);
});

test("on a phone each cell's panel starts at its top, and closes", async (t) => {
  const page = await view(t, fleet, PHONE, "#rail=2&from=gpu040/sim_2:1&to=gpu003/sim_2:1");
  await page.$eval("#detail", (panel) => panel.scrollTo(0, 80));
  assert.equal(await page.$eval("#detail", (panel) => panel.scrollTop), 80);
  await page.keyboard.press("ArrowRight");
  await until(page, `location.hash.includes("gpu004")`);
  assert.equal(await page.$eval("#detail", (panel) => panel.scrollTop), 0);
  await page.click("#close-cell");
  await until(page, "heatMap.chosen === null && !isPanelOverMap()");
});

test("on paper it has the chosen cell, and the limits beside the worst readings", PRINTS_OR_PINCHES, async (t) => {
  const page = await view(t, fleet, {}, "#rail=2&from=gpu040/sim_2:1&to=gpu003/sim_2:1");
  await page.emulateMedia({ media: "print" });
  assert.match(await page.textContent("#printed-cell:visible"), /gpu040\/sim_2:1 → gpu003\/sim_2:1.*fail/);
  const limits = await page.locator("#record dt:text('Limits') + dd div:visible").allTextContents();
  const lowest = Math.min(...table(fleet, "cells.csv").filter((row) => row.rail === "2" && row.gbps).map((row) => Number(row.gbps)));
  const [, floor, reading] = limits[2].match(/^write-bw on rail 2: at least (\d+) Gb\/s \(.*\). The lowest is (\d+) Gb\/s, gpu/).map(Number);
  assert.ok(floor > 140 && floor < lowest && Math.abs(reading - lowest) <= 0.5, `${limits[2]}, against ${lowest}`);
  assert.match(limits[3], /^loss: below 0.10% on a whole rail.* The worst pair lost /);
});

test("the picture gives a bad cable its own address and direction, and draws a waived one as waived", async (t) => {
  const page = await view(t, fleet);
  const bad = table(fleet, "cables.csv").find((row) => row.status === "fail");
  const title = await page.textContent(".picture .cable title");
  assert.ok(title.includes(bad.from_address) && title.indexOf(bad.from_address) < title.indexOf(bad.to_address), title);
  assert.deepEqual([await page.locator(".picture .cable.error .arrow").count(), await page.locator(".picture .cables.pass").count()], [1, 1]);

  const crossed = simulate(`hosts = "n[1-16]"\nhosts_per_switch = 4\nfailure_time = "10ms"\nclos = { spines = 4, lldp = true }
    faults = [{ kind = "drop", cable = "leaf1:spine4", direction = "out" }, { kind = "drop", cable = "leaf4:spine1", direction = "out" }]`,
  ["--duration", "2ms"], ["run"], `[[waivers]]\nhosts = "leaf[1,4]"\nreason = "on order"\nexpires = 2999-01-01`);
  const other = await view(t, crossed);
  const [one, two] = await other.locator(".picture .number circle").evaluateAll((all) => all.map((own) => own.getBoundingClientRect().toJSON()));
  assert.ok(Math.hypot(one.x - two.x, one.y - two.y) >= one.width, "the numbers hide each other");
  assert.deepEqual([await other.locator(".picture .cable.waived").count(), await other.locator(".picture .cable.error").count()], [2, 0]);
});

test("a list of events that is cut says so", async (t) => {
  const out = simulate(`hosts = "n[1-32]"\nfailure_time = "20ms"\nfaults = [{ kind = "cut", hosts = "n[1-8]", at = "6s" }]`, ["--probes", "reach", "--soak", "12s"]);
  const page = await view(t, out);
  assert.equal(await page.textContent("#events"), `Events: the first 300 of ${summary(out).timeline.length.toLocaleString("en")}. summary.json has them all.`);
});
