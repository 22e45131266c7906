// The size of a report, and the time from opening it until it answers a key. Argument: the file.
import { statSync } from "node:fs";
import { launch, open, pixels } from "../tests/browser/browser.mjs";

const file = process.argv[2];
const browser = await launch();
const began = performance.now();
const { page, trouble } = await open(browser, file);
await page.press("#map", "n");
await page.waitForSelector("#detail section");
const [megabytes, seconds] = [statSync(file).size / 1e6, (performance.now() - began) / 1e3];
console.log(`${megabytes.toFixed(1)} MB, usable after ${seconds.toFixed(2)} s, ${await pixels(page, "fail")} pixels of failed cells`, ...trouble);
const searching = performance.now();
await page.fill("#find", await page.evaluate("heatMap.sheet.ports[0].host"));
await page.waitForSelector("#host .port");
console.log(`the first host's page after ${((performance.now() - searching) / 1e3).toFixed(2)} s more`);
await browser.close();
process.exitCode = Number(megabytes > 25 || seconds > 5 || trouble.length > 0);
