import assert from "node:assert/strict";
import { test } from "node:test";
import { PRINTS_OR_PINCHES, pixels, until } from "./browser.mjs";
import { assertShows, clickCell, detail, report } from "./runs.mjs";

test("every cell shows what cells.csv has, in both directions", async (t) => {
  const { page, cells } = await report(t, "examples/nine-servers.toml");
  assert.match(await page.textContent("#simulated"), /Simulated/);
  assert.deepEqual([await page.textContent("#verdict"), await page.textContent("#count-fail")], ["FAIL (simulated)", "7"]);
  await page.selectOption("#sort", "badness");
  for (const row of cells.filter((row) => row.src_host < row.dst_host)) {
    await clickCell(page, row.src_host, row.dst_host);
    const [forth, back] = await detail(page);
    assertShows(forth, row);
    assertShows(back, cells.find((other) => other.src_host === row.dst_host && other.dst_host === row.src_host));
    assert.match(forth.path, /^GID 10\.0\.0\.\d \(index 1\) to 10\.0\.0\.\d \(index 1\), MTU 4096$/);
  }
});

test("a finding lights up its own cells, and the keyboard walks through them", async (t) => {
  const { page, cells } = await report(t, "examples/nine-servers.toml");
  const all = await pixels(page, "fail");
  await page.click("#finding-1 button");
  await page.waitForSelector("#detail section");
  assert.ok(Math.abs((7 * (await pixels(page, "fail"))) / all - 6) < 0.3, "six of the seven failed cells stay lit");
  for (const row of cells.filter((row) => row.finding === "1")) {
    assertShows((await detail(page))[0], row);
    await page.keyboard.press("c");
  }
  await page.keyboard.press("ArrowDown");
  assert.match((await detail(page))[0].heading, /^C2.* W2/);
  await page.keyboard.press("Escape");
  assert.equal(await pixels(page, "fail"), all);
});

test("untested never looks like passed, in any view, theme or medium", PRINTS_OR_PINCHES, async (t) => {
  const { page } = await report(t, "examples/wrong-card.toml");
  for (const media of [{ colorScheme: "light" }, { colorScheme: "dark" }]) {
    await page.emulateMedia(media);
    for (const view of ["reach", "write-bw", "latency", "asymmetry", "status"]) {
      await page.selectOption("#view", view);
      assert.ok((await pixels(page, "untested")) > 30 * 50 * 50, `${view} ${media.colorScheme}`);
    }
  }
  await page.emulateMedia({ media: "print" });
  await until(page, `heatMap.painter.statuses[0] === tone("pass")`);
  assert.equal(await page.evaluate(`tone("paper")`), 0xffffff);
  assert.ok((await pixels(page, "pass")) > 0);
  assert.deepEqual([...new Set(await page.locator("#inventory td mark").allTextContents())].sort(), ["EN-40G", "Ethernet", "down", "init"]);
});

test("a large fleet is rounded, says so, and keeps its one bad cell in sight", async (t) => {
  const fault = "{ kind = 'drop-cm', hosts = 'n2777', peers = 'n2778', rail = 1, direction = 'out' }";
  const { page, cells } = await report(t, `hosts = 'n[1-3000]'\nrails = 2\nfaults = [${fault}]`, ["--sample", "4"]);
  assert.match(await page.textContent("#rounded"), /2%/);
  assert.ok((await page.evaluate("heatMap.size")) < 0.3 && (await pixels(page, "fail")) >= 9);
  await page.fill("#find", "n2777");
  await until(page, "heatMap.size >= 14");
  await clickCell(page, "n2777", "n2778");
  const own = cells.filter((row) => row.rail === "1" && ["n2777", "n2778"].every((host) => [row.src_host, row.dst_host].includes(host)));
  const [bad, good] = await detail(page);
  assertShows(bad, own[0]);
  assertShows(good, own[1], 0.02);
  await page.click("#sheets button");
  await until(page, `heatMap.sheet.title === "Rail 0"`);
  assert.equal(await pixels(page, "fail"), 0);
});

test("the picture marks a bad cable, and no two names of its many switches overlap", async (t) => {
  const scenario = `hosts = "n[1-192]"\nhosts_per_switch = 2\nfailure_time = "10ms"\nclos = { spines = 4, lldp = true, loopbacks = true }
    faults = [{ kind = "drop", cable = "leaf37:spine2", direction = "out" }]`;
  const { page } = await report(t, scenario, ["--probes", "reach"]);
  assert.deepEqual(await page.locator(".picture .cable").evaluateAll((marks) => marks.map((mark) => mark.getAttribute("href"))), ["#finding-1"]);
  assert.deepEqual((await page.locator(".picture .named text").allTextContents()).sort(), ["100.201.0.2", "leaf37"]);
  // Firefox counts the pale outline of a name as part of it.
  await page.locator(".picture .switch text").evaluateAll((names) => names.forEach((name) => (name.style.stroke = "none")));
  const boxes = await page.locator(".picture .switch text").evaluateAll((names) => names.map((name) => name.getBoundingClientRect().toJSON()));
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  assert.ok(boxes.length >= 50, `${boxes.length} switches`);
  assert.deepEqual(boxes.filter((a) => boxes.some((b) => overlap(a, b))), []);
});

test("text from hosts stays text", async (t) => {
  const { page, cells } = await report(t, "tests/fixtures/hostile.toml");
  await clickCell(page, "n1", "n2");
  assert.ok((await detail(page))[0].heading.endsWith(cells[0].dst_port.slice(1)));
  assert.match(await page.textContent("#inventory"), /<script>alert\(2\)<\/script>/);
  assert.deepEqual([await page.locator("script").count(), await page.locator("img").count()], [2, 0]);
});

test("a run without one measurement still opens", async (t) => {
  const { page } = await report(t, "hosts = 'a,b'\nfaults = [{ kind = 'no-start', hosts = 'a,b' }]");
  await clickCell(page, "a", "b");
  assert.equal((await detail(page))[0].status, "untested");
});
