// What the page shows, which its address keeps, so that a link opens the same.

/**
 * `from` and `to` are the chosen cell's ports, by their full names. `finding` counts from 1, and 0 is none.
 * `zoom` is as `HeatMap.zoomWords` gives it. `at` is the id of the part of the page that is in sight.
 * @typedef {{sheet: number, view: string, sort: string, from: string, to: string, host: string, finding: number,
 *   zoom: string, at: string}} State
 */

const SORTS = ["name", "switch", "badness"];

/** Each view's name and title. A probe without readings has a view of its statuses. @type {[string, string][]} */
const VIEWS = [
  ["status", "status, of all probes"],
  ...DATA.probes.filter((probe) => ["reach", "rping"].includes(probe)).map(/** @returns {[string, string]} */ (probe) => [probe, `status of ${probe}`]),
  ...DATA.metrics.map(/** @returns {[string, string]} */ ({ name }) => [name, name]),
];
if (DATA.sheets.some(({ counted }) => counted > 0)) VIEWS.push(["loss", "lost datagrams"]);
if (DATA.metrics[0]?.isRate) VIEWS.push(["asymmetry", "A→B against B→A"]);

/** What the address asks for. Whatever this run does not have is left at its default. @returns {State} */
function stateOfAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const text = (name) => fields.get(name) ?? "";
  const finding = DATA.findings[Number(text("finding")) - 1];
  const start = (finding ?? DATA.findings.find((own) => own.start && !own.ports.length))?.start;
  return {
    sheet: text("rail") && DATA.sheets[Number(text("rail"))] ? Number(text("rail")) : (start?.sheet ?? 0),
    view: VIEWS.some(([name]) => name === text("view")) ? text("view") : "status",
    sort: SORTS.includes(text("sort")) ? text("sort") : "name",
    from: text("from"),
    to: text("to"),
    host: text("host"),
    finding: finding ? Number(text("finding")) : 0,
    zoom: text("zoom"),
    at: location.hash.includes("=") ? text("at") || (text("host") ? "hosts" : "matrix") : location.hash.slice(1),
  };
}

const state = stateOfAddress();

/**
 * Each view is an entry of the browser's history. Steps of one kind that follow each other, such as of the arrow keys,
 * share one. So does a search that has found nothing yet with whatever follows it.
 * @param {"view" | "keys" | "typing" | "zoom"} step
 */
function writeAddress(step) {
  const { sheet, sort, finding, ...others } = state;
  const fields = { rail: String(sheet), ...others, sort: sort === "name" ? "" : sort, finding: finding ? String(finding) : "" };
  const address = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  if (address === location.hash) return;
  if (step === "zoom") history.replaceState(history.state, "", address);
  else if (history.state === "typing" || (history.state === step && step !== "view")) history.replaceState(step, "", address);
  else history.pushState(step, "", address);
}
