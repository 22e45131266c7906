import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** For a test that Firefox's protocol cannot drive. */
export const PRINTS_OR_PINCHES = { skip: Boolean(process.env.FIREFOX) && "Firefox can be made neither to print nor to be touched" };

/**
 * Firefox, if $FIREFOX has its path. Otherwise the browser in $CHROMIUM, or else the Chromium on the path.
 * Playwright's release is fixed, since later ones send a command that Debian's Firefox lacks.
 */
export function launch() {
  if (process.env.FIREFOX) return firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
  const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath });
}

/** Opens a report from disk. `trouble` collects every console message, error, dialog and request. */
export async function open(browser, file, options = {}, address = "") {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1000 }, ...options });
  const [url, trouble] = [pathToFileURL(file).href, []];
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("dialog", (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().split("#")[0] !== url && trouble.push(request.url()));
  await page.goto(url + address);
  await page.waitForSelector("body[data-ready]");
  return { page, trouble };
}

/** Waits for an expression to hold in the page. Playwright's own wait polls by `eval`, which the page's security policy forbids. */
export async function until(page, expression) {
  for (const deadline = Date.now() + 30_000; !(await page.evaluate(expression)); await setTimeout(20)) {
    if (Date.now() > deadline) throw new Error(`never true: ${expression}`);
  }
}

/** How many pixels of the map have a status's colour, once the next frame is drawn. */
export function pixels(page, status) {
  return page.evaluate(`new Promise(requestAnimationFrame).then(() => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const wanted = (tone("${status}") | 0xff000000) >>> 0;
    return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
  })`);
}
