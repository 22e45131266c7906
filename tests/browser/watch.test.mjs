import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "./browser.mjs";
import { violations, watch } from "./runs.mjs";

test("the page of a watch shows a fault by itself, and says when the watch is gone", async (t) => {
  const { page, stop } = await watch(t, `hosts = "n[1-8]"\nhosts_per_switch = 2\nclos = { spines = 2, lldp = true }
    faults = [{ kind = "drop", cable = "leaf3:spine2", direction = "out", at = "15s" }, { kind = "down", hosts = "n2", at = "20s", lasts = "1s" }]`);
  await until(page, `document.querySelector("#tested") !== null`);
  assert.match(await page.textContent("#tested"), /8 of 8 ports, and 16 of the 16 known/);
  assert.equal(await page.locator(".findings li.error").count(), 0);

  await until(page, `document.querySelectorAll(".findings > li").length === 2`);
  assert.match(await page.title(), /2 open incidents/);
  assert.match(await page.textContent(".picture .cable title"), /leaf3/);
  assert.match(await page.textContent("#standings"), /bad\s*n2\b/);
  assert.ok((await page.locator("#timeline .lanes > code").allTextContents()).some((name) => name.startsWith("n2/")));
  assert.deepEqual([await page.locator("form, button, input").count(), await violations(page)], [0, []]);

  assert.ok(await page.isHidden("#stale"));
  stop();
  await page.waitForSelector("#stale");
});
