// Simulated runs, and their reports in a browser that closes with the tests.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import axe from "axe-core";
import { parse } from "csv-parse/sync";
import { launch, open, until } from "./browser.mjs";

const RDMATRIX = process.env.RDMATRIX ?? "target/release/rdmatrix";
const browser = await launch();
const desk = mkdtempSync(join(tmpdir(), "rdmatrix-"));
after(() => browser.close().then(() => rmSync(desk, { recursive: true })));

/** Gives the folder that the command wrote. `scenario` is a file's name, or its text. */
export function simulate(scenario, options = [], command = ["run"], policy = "") {
  const out = mkdtempSync(join(desk, "run-"));
  writeFileSync(join(out, "s.toml"), scenario.endsWith(".toml") ? readFileSync(scenario) : scenario);
  writeFileSync(join(out, "policy.toml"), policy);
  const judged = policy ? ["--policy", join(out, "policy.toml")] : [];
  const run = spawnSync(RDMATRIX, [...command, "--simulate", join(out, "s.toml"), "--out", out, ...judged, ...options]);
  assert.ok([0, 1, 3].includes(run.status), String(run.error ?? run.stderr));
  return out;
}

/** The test fails if the page logs or loads anything. */
export async function view(t, out, pageOptions = {}, address = "") {
  const { page, trouble } = await open(browser, join(out, "report.html"), pageOptions, address);
  t.after(() => page.close().then(() => assert.deepEqual(trouble, [])));
  return page;
}

export async function viewPair(t, out, pageOptions = {}) {
  const page = await browser.newPage(pageOptions);
  t.after(() => page.close());
  await page.goto(`file://${join(out, "pair.html")}`);
  return page;
}

/** The page of a watch of this scenario, which ends with the test. */
export async function watch(t, scenario) {
  const out = mkdtempSync(join(desk, "watch-"));
  writeFileSync(join(out, "s.toml"), scenario);
  const child = spawn(RDMATRIX, ["watch", "--simulate", join(out, "s.toml"), "--out", out, "--listen", "0"]);
  const stop = () => child.kill("SIGKILL");
  t.after(stop);
  const { value: line } = await createInterface(child.stderr)[Symbol.asyncIterator]().next();
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(line.match(/http:\S+/)[0]);
  return { page, stop };
}

/** What axe-core finds serious. */
export async function violations(page) {
  await page.evaluate(axe.source);
  const { violations, passes } = await page.evaluate("axe.run()");
  assert.ok(passes.some(({ id }) => id === "color-contrast"));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}

export function summary(out) {
  return JSON.parse(readFileSync(join(out, "summary.json"), "utf8"));
}

export function table(out, name) {
  return parse(readFileSync(join(out, name)), { columns: true });
}

export async function report(t, scenario, options = []) {
  const out = simulate(scenario, options);
  return { page: await view(t, out), cells: table(out, "cells.csv") };
}

export const PHONE = { viewport: { width: 390, height: 700 }, hasTouch: true, isMobile: true };

export async function find(page, text) {
  await page.fill("#find", text);
  await page.evaluate(`search(element("find", HTMLInputElement))`);
}

export async function showRail(page, rail) {
  await page.click(`#sheets button:nth-child(${rail + 1})`);
  await until(page, `heatMap.sheet.title === "Rail ${rail}" && location.hash.includes("rail=${rail}")`);
}

export async function clickCell(page, from, to) {
  const position = await page.evaluate(`(() => {
    const along = (host, first) => heatMap.margin + heatMap.size * (0.5 - first + heatMap.order.findIndex((port) => heatMap.sheet.ports[port].host === host));
    return { x: along("${to}", heatMap.left), y: along("${from}", heatMap.top) };
  })()`);
  await page.click("#map", { position });
}

/** The panel's two directions, each as its heading and its fields. */
export function detail(page) {
  return page.$$eval("#detail section", (sections) =>
    sections.map((section) => ({
      heading: section.querySelector("h4").textContent,
      ...Object.fromEntries([...section.querySelectorAll("dd")].map((entry) => [entry.dataset.field, entry.textContent])),
    })),
  );
}

export function assertShows(shown, row, tolerance = 0.001) {
  assert.equal(shown.heading, `${row.src_host}/${row.src_port} → ${row.dst_host}/${row.dst_port}`);
  assert.deepEqual([shown.status, shown.error ?? ""], [row.status, row.error]);
  assert.equal(shown.payload, { true: "arrived", false: "did not arrive" }[row.delivered]);
  for (const [field, column] of [["write-bw", "gbps"], ["latency", "latency_us"]]) {
    if (row[column] === "") assert.equal(shown[field], undefined);
    else assert.ok(Math.abs(parseFloat(shown[field]) / row[column] - 1) < tolerance, `${shown[field]} against ${row[column]}`);
  }
}
