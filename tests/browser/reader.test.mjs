// The report as someone uses it who was only sent the file.
import assert from "node:assert/strict";
import { test } from "node:test";
import { PRINTS_OR_PINCHES, pixels, until } from "./browser.mjs";
import { PHONE, clickCell, detail, find, showRail, simulate, summary, table, view, viewPair, violations } from "./runs.mjs";

const fleet = simulate(
  `hosts = "gpu[001-048]"\nrails = 4\nhosts_per_switch = 16\nfailure_time = "20ms"\nclos = { spines = 2, lldp = true }
  hardware = [{ hosts = "gpu041", firmware = "0.9" }]
  faults = [
    { kind = "drop", hosts = "gpu011", rail = 0, direction = "out" },
    { kind = "rate", hosts = "gpu037", rail = 2, direction = "in", gbps = 60 },
    { kind = "drop-cm", hosts = "gpu020", peers = "gpu003", rail = 3, direction = "out" },
    { kind = "no-start", hosts = "gpu028" },
  ]`,
  ["--duration", "5ms", "--probes", "reach,rping,write-bw,read-bw,latency"],
);
const soaked = simulate(`hosts = "n[1-8]"\nfailure_time = "300ms"\nfaults = [{ kind = "cut", hosts = "n3", at = "8s", lasts = "3s" }]`, ["--duration", "5ms", "--soak", "13s"]);
const numberOf = (cause) => table(fleet, "findings.csv").find((row) => row.cause === cause).finding;

/** The cells that the view marks as slow, as "from>to". */
function markedSlow(page) {
  return page.evaluate(`heatMap.sheet.ports.flatMap((from, row) => heatMap.sheet.ports
    .filter((_, column) => row !== column && STATUSES[heatMap.painter.status(heatMap.sheet.find(row, column))] === "slow")
    .map((to) => from.host + ">" + to.host))`);
}

test("a host has a page that says why it is bad, and keeps it on another rail", async (t) => {
  const page = await view(t, fleet);
  await find(page, "GPU037");
  assert.match(await page.textContent("#host h3"), /^gpu037 bad/);
  assert.match(await page.textContent("#reason"), /^to repair: gpu037\/sim_2:1: slow, inbound/);
  assert.equal(await page.evaluate("heatMap.sheet.title"), "Rail 2");
  const field = (name) => page.textContent(`#host .suspect [data-field="${name}"]`);
  assert.match(await field("write-bw"), /^1\d\d Gb\/s out, [56]\d\.\d Gb\/s in$/);
  assert.match(await field("read-bw"), /^1\d\d Gb\/s out, [56]\d\.\d Gb\/s in$/);
  assert.match(await field("Cable to"), /leaf3/);
  assert.deepEqual([await field("Findings"), await field("MTU"), await page.locator("#host .port").count()], [`number ${numberOf("slow")}`, "4096", 4]);
  await showRail(page, 0);
  assert.match(await page.textContent("#host h3"), /^gpu037/);
  assert.equal(await page.textContent("#detail h4"), "gpu037/sim_0:1");
  await find(page, "gpu028");
  assert.match(await page.textContent("#reason"), /^untested: gpu028: the agent did not start/);
});

test("the search takes what the page prints, and never shows another host", async (t) => {
  const page = await view(t, fleet);
  const listed = () => page.locator("#matches button").allTextContents();
  await find(page, "gpu037");
  for (const text of ["gpu03", "gpu0370", "gpu[", "(.*"]) {
    await find(page, text);
    assert.match(await page.textContent("#matches"), /^Nothing in this run is named/);
    assert.deepEqual([await page.textContent("#host"), await page.evaluate("heatMap.chosen")], ["", null]);
  }
  await find(page, "gpu[009-011,037],gpu041");
  assert.deepEqual(await listed(), ["gpu011", "gpu037", "gpu009", "gpu010", "gpu041"]);
  await find(page, table(fleet, "ports.csv").find((row) => row.host === "gpu017" && row.rail === "1").switch);
  assert.deepEqual([...new Set((await listed()).map((name) => Math.ceil(name.slice(3, 6) / 16)))], [2]);
  await find(page, "gpu005/sim_3:1:");
  assert.equal(await page.textContent("#detail h4"), "gpu005/sim_3:1");
  await find(page, "gpu020/sim_3:1 -> gpu003/sim_3:1");
  assert.equal((await detail(page))[0].status, "fail");
});

test("a view marks only the cells of its own probe", async (t) => {
  const page = await view(t, fleet, {}, "#rail=2");
  const ends = async (name, end) => {
    await page.selectOption("#view", name);
    return [...new Set((await markedSlow(page)).map((cell) => cell.split(">")[end]))];
  };
  assert.deepEqual([await ends("write-bw", 1), await ends("read-bw", 0), await ends("latency", 0)], [["gpu037"], ["gpu037"], []]);
  const text = async (name) => {
    await page.selectOption("#view", name);
    return page.evaluate("heatMap.painter.text(0, heatMap.sheet.find(0, 36), 64)");
  };
  assert.match(await text("latency"), /^[\d.]+$/);
  assert.match(await text("write-bw"), /^[\d.]+!$/);
  assert.match(await text("asymmetry"), /^−[67]\d%!$/);
});

test("the address keeps the rail, view, cell, host and finding", async (t) => {
  const page = await view(t, fleet);
  await find(page, "gpu037");
  await page.click(`#finding-${numberOf("slow")} > button`);
  await page.selectOption("#view", "read-bw");
  await clickCell(page, "gpu037", "gpu005");
  const seen = (own) => Promise.all(["#caption", "#detail", "#host", "#lit"].map((part) => own.textContent(part)));
  const other = await view(t, fleet, {}, new URL(page.url()).hash);
  assert.deepEqual(await seen(other), await seen(page));
  assert.match((await seen(other)).join(), /^Rail 2.*read-bw.*gpu037\/sim_2:1 → gpu005.*gpu037 bad.*is lit/s);
  const lost = await view(t, fleet, {}, "#rail=9&view=x&from=a&to=b&finding=99&host=<b>");
  assert.equal(await lost.textContent("#host"), "This run has no host named <b>.");
});

test("lists and commands are copied, and no backtick shows", async (t) => {
  const permissions = ["clipboard-read", "clipboard-write"];
  const copied = async (page, selector) => {
    await page.click(selector);
    await page.waitForSelector(".copier:text('Copied')");
    return page.evaluate("navigator.clipboard.readText()");
  };
  const page = await view(t, fleet, { permissions });
  assert.equal(await copied(page, "#standings dt:text('to repair') + dd button"), "gpu[011,037]");
  assert.ok((await page.locator(".findings code.copy").allTextContents()).includes("rdmatrix pair"));
  assert.doesNotMatch(await page.textContent("main"), /`/);
  const pair = await viewPair(t, simulate("hosts = 'a,b'", ["--probes", "write-bw"], ["pair", "a", "b"]), { permissions });
  assert.match(await copied(pair, "dt:text('Then the client') + dd button"), /^ssh a 'ib_write_bw /);
});

test("a lit finding opens a cell in its direction, and leaves other rails and problems alone", async (t) => {
  const page = await view(t, fleet, {}, "#rail=3");
  const failed = await pixels(page, "fail");
  for (let press = 0; press < 2; press++) await page.click(`#finding-${numberOf("rdma-dropped")} > button`);
  await page.waitForSelector("#lit:visible");
  const [first] = await detail(page);
  assert.deepEqual([first.heading.split("/")[0], first.payload], ["gpu011", "did not arrive"]);
  await showRail(page, 3);
  assert.deepEqual([await page.isVisible("#lit"), await pixels(page, "fail")], [false, failed]);
  const stops = [];
  for (let press = 0; press < 4; press++) {
    await page.click("#next-bad");
    await until(page, `heatMap.sheet.title === "Rail " + state.sheet`);
    stops.push(await page.textContent("#lit a"));
  }
  assert.deepEqual(stops.sort(), ["Finding 1", "Finding 2", "Finding 3", "Finding 4"]);
});

test("a soak has a time axis, its phases, a lane for each port and the length of the outage", async (t) => {
  const page = await view(t, soaked);
  assert.ok((await page.locator(".phases i").allTextContents()).includes("soak"));
  assert.deepEqual((await page.locator(".axis i").allTextContents()).slice(0, 3), ["0 s", "5 s", "10 s"]);
  assert.equal(await page.textContent(".clock i"), summary(soaked).started.slice(11, 19));
  const [ports, told] = await Promise.all([".lanes code", ".lanes .told"].map((part) => page.locator(part).allTextContents()));
  assert.deepEqual([ports.length, ports.filter((_, lane) => told[lane])], [8, ["n3/sim_0:1"]]);
  const [length, start] = told[2].match(/^out for ([\d.]+) s, from ([\d.]+) s \(\d\d:\d\d:\d\d UTC\)$/).slice(1).map(Number);
  const { began_s, ended_s } = summary(soaked).findings[0];
  assert.ok(start <= began_s + 0.5 && start + length >= ended_s - 1 && length < ended_s - began_s + 3, `${told[2]}, against ${began_s} to ${ended_s}`);
});

test("an incast names the sender that failed", async (t) => {
  const out = simulate(`hosts = "n[1-6]"\nfailure_time = "300ms"\nfaults = [{ kind = "drop", hosts = "n3", peers = "n[1-2,4-6]", at = "3s" }]`, ["--duration", "5ms", "--probes", "reach", "--incast", "3"]);
  const page = await view(t, out);
  const rows = await page.locator("#incast tr:has(mark)").evaluateAll((all) => all.map((row) => [row.cells[0].textContent, row.cells[2].textContent.trim()]));
  const others = rows.filter(([receiver]) => receiver !== "n3/sim_0:1");
  assert.deepEqual([...new Set(others.map(([, failed]) => failed))], ["n3/sim_0:1"]);
});

test("on a phone the matrix is pinched and panned, and a cell's details are in sight", PRINTS_OR_PINCHES, async (t) => {
  const page = await view(t, fleet, PHONE, "#rail=0");
  const session = await page.context().newCDPSession(page);
  await page.evaluate("canvas.scrollIntoView()");
  const box = await page.locator("#map").boundingBox();
  const swipe = async (...fingers) => {
    for (let step = 0; step <= 8; step++) {
      const touchPoints = fingers.map(([x, y, right, down], id) => ({ id, x: box.x + x + (right * step) / 8, y: box.y + y + (down * step) / 8 }));
      await session.send("Input.dispatchTouchEvent", { type: step ? "touchMove" : "touchStart", touchPoints });
    }
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    return page.evaluate("new Promise(requestAnimationFrame).then(() => ({ size: heatMap.size, top: heatMap.top }))");
  };
  const whole = await page.evaluate("heatMap.size");
  const pinched = await swipe([200, 200, 0, -60], [200, 240, 0, 60]);
  assert.ok(pinched.size > 2 * whole, `${whole} to ${pinched.size}`);
  const panned = await swipe([200, 280, 0, -120]);
  assert.ok(panned.top > pinched.top + 3, `${pinched.top} to ${panned.top}`);
  await page.setViewportSize({ width: 390, height: 640 });
  assert.ok(Math.abs((await page.evaluate("new Promise(requestAnimationFrame).then(() => heatMap.size)")) - panned.size) < 1e-6);
  await page.touchscreen.tap(box.x + 150, box.y + 250);
  const heading = await page.locator("#detail h4").first().boundingBox();
  assert.ok(heading.y > 0 && heading.y + heading.height < 640, JSON.stringify(heading));
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);
  const lines = (all) => all.filter((own) => own.textContent.length <= 12).map((own) => {
    const range = new Range();
    range.selectNodeContents(own);
    return range.getClientRects().length;
  });
  assert.deepEqual([...new Set(await page.locator("td.hosts, .facts code").evaluateAll(lines))], [1]);
});

test("the keyboard's cell stays in the window", async (t) => {
  const page = await view(t, fleet, { viewport: { width: 1280, height: 400 } }, "#rail=0");
  for (const key of ["ArrowDown", "ArrowUp"]) {
    for (let press = 0; press < 48; press++) await page.keyboard.press(key);
    const [row, top] = await page.evaluate("[heatMap.chosen[1], canvas.getBoundingClientRect().top + heatMap.margin + heatMap.chosen[1] * heatMap.size]");
    assert.ok(row === (key === "ArrowDown" ? 47 : 0) && top >= 0 && top < 390, `${row} at ${top}`);
  }
});

test("on paper it has all rails, the punch list, the inventory and the record", PRINTS_OR_PINCHES, async (t) => {
  const page = await view(t, fleet);
  await page.emulateMedia({ media: "print" });
  assert.equal(await page.locator("#rails svg:visible").count(), 4);
  assert.deepEqual(await page.locator("#rails svg").evaluateAll((all) => all.map((own) => own.lastElementChild.classList[0])), ["fail", "untested", "slow", "fail"]);
  assert.equal(await page.locator("#repairs tr:visible").count(), 1 + table(fleet, "findings.csv").length);
  for (const part of ["#inventory", "#record", "#signatures"]) assert.ok(await page.isVisible(part), part);
  assert.equal(await page.locator("button:visible").count(), 0);
});

test("axe-core finds no serious fault in either theme", async (t) => {
  const cable = simulate(`hosts = "n[1-12]"\nhosts_per_switch = 4\nfailure_time = "10ms"\nclos = { spines = 2, lldp = true }
    faults = [{ kind = "drop", cable = "leaf1:spine2", direction = "out" }]`, ["--duration", "5ms"]);
  const pair = simulate("hosts = 'a,b'", ["--probes", "write-bw"], ["pair", "a", "b"]);
  const chosen = "#rail=2&finding=2&host=gpu037&from=gpu001/sim_2:1&to=gpu037/sim_2:1";
  for (const colorScheme of ["light", "dark"]) {
    const pages = [view(t, fleet, { colorScheme }, chosen), view(t, fleet, { ...PHONE, colorScheme }, chosen), view(t, soaked, { colorScheme }), view(t, cable, { colorScheme }), viewPair(t, pair, { colorScheme })];
    for (const page of await Promise.all(pages)) {
      await page.evaluate(`document.querySelectorAll("details").forEach((own) => (own.open = true))`);
      assert.deepEqual(await violations(page), [], colorScheme);
    }
  }
});
