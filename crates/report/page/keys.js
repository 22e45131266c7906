// The keys of the heat map, which its buttons share.

/** Each finding that has cells, once, and then what no finding explains. */
const PROBLEMS = [...DATA.findings.flatMap(({ start, ports }) => (start && !ports.length ? [start] : [])), ...DATA.unexplained];

/** The state that shows a problem. @param {Problem} problem @returns {Partial<State>} */
function atProblem({ sheet, from, to, probe, finding }) {
  return { sheet, from, to, finding, zoom: "", at: "matrix", view: DATA.metrics.find((metric) => metric.probe === probe)?.name ?? "status" };
}

function nextProblem() {
  const isShown = (/** @type {Problem} */ own) =>
    own.finding === state.finding && (own.finding > 0 || (own.from === state.from && own.to === state.to));
  const next = PROBLEMS[(PROBLEMS.findIndex(isShown) + 1) % PROBLEMS.length];
  if (next) go(atProblem(next), keepInWindow);
}

/** In a narrow window, a cell's details stick to its lower edge. */
function isPanelOverMap() {
  return getComputedStyle(element("detail", HTMLElement)).position === "sticky";
}

/** Scrolls the page until the chosen cell is in the window, and clear of its details. @param {HeatMap} map */
function keepInWindow(map) {
  if (!map.chosen) return;
  const top = canvas.getBoundingClientRect().top + map.margin + (map.chosen[1] - map.top) * map.size;
  const bottom = innerHeight - (isPanelOverMap() ? element("detail", HTMLElement).offsetHeight : 0);
  const room = 12;
  scrollBy(0, Math.min(top - room, Math.max(0, top + map.size + room - bottom)));
}

/** @param {number} right @param {number} down @returns {(map: HeatMap) => void} */
function step(right, down) {
  return (map) => choose(map, map.chosen ? [map.chosen[0] + right, map.chosen[1] + down] : [Math.ceil(map.left), Math.ceil(map.top)], "keys");
}

/** @type {Record<string, (map: HeatMap) => void>} */
const KEYS = {
  ArrowLeft: step(-1, 0),
  ArrowRight: step(1, 0),
  ArrowUp: step(0, -1),
  ArrowDown: step(0, 1),
  "+": (map) => {
    map.zoom(2);
    if (map.chosen) map.centreOn(...map.chosen);
  },
  "-": (map) => map.zoom(0.5),
  0: (map) => map.fit(),
  n: nextProblem,
  c: (map) => choose(map, map.nextCell(), "keys"),
  Escape: () => go({ finding: 0, from: "", to: "" }),
};

function listenToKeys() {
  canvas.onkeydown = (event) => {
    const action = KEYS[event.key === "=" ? "+" : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    update(action);
  };
  for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["zoom-fit", "0"], ["unzoom", "0"], ["next-bad", "n"]]) {
    element(id, HTMLElement).onclick = () => update(KEYS[key]);
  }
}
