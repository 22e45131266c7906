// The controls.

const canvas = element("map", HTMLCanvasElement);
const views = element("view", HTMLSelectElement);
const sorting = element("sort", HTMLSelectElement);
const finder = element("find", HTMLInputElement);
const findingButtons = [...document.querySelectorAll("button[data-finding]")];

/** @type {?HeatMap} */
let heatMap = null;
/** The number of the finding that is lit, from 1, or 0. */
let litFinding = 0;
let wantedSheet = 0;
let frame = 0;

/** Changes the map, and draws it with the next frame. @param {(map: HeatMap) => void} change */
function update(change) {
  if (!heatMap) return;
  change(heatMap);
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => heatMap?.draw());
}

/** @param {HeatMap} map @param {?[number, number]} place */
function choose(map, place) {
  if (!place || place.some((at) => at < 0 || at >= map.order.length)) return;
  map.chosen = place;
  const span = map.side / map.size;
  const [x, y] = [place[0] - map.left, place[1] - map.top];
  if (Math.min(x, y) < -0.5 || Math.max(x, y) > span - 0.5) map.centreOn(...place);
  showDetail(map);
}

/** @param {HeatMap} map */
function repaint(map) {
  const { sheet } = map;
  const finding = DATA.findings[litFinding - 1];
  const suspects = new Set(finding?.ports);
  map.painter = new Painter(sheet, views.value);
  if (!finding) map.isLit = null;
  else if (finding.hasCells) map.isLit = (_, cell) => sheet.kind(cell).finding === litFinding;
  else map.isLit = (row, cell) => suspects.has(sheet.ports[row].id) || suspects.has(sheet.ports[sheet.columns[cell]].id);
  const lit = finding ? ` Finding ${litFinding} is lit.` : "";
  element("caption", HTMLElement).textContent = `${sheet.title}. Rows send to columns. ${map.painter.caption()}${lit}`;
  element("legend", HTMLElement).replaceChildren(...map.painter.legend());
  findingButtons.forEach((button, index) => button.setAttribute("aria-pressed", String(index + 1 === litFinding)));
  showSpread(map.painter);
  showDetail(map);
  map.draw();
}

/** @param {Sheet} sheet */
function arrange(sheet) {
  heatMap = new HeatMap(canvas, new Painter(sheet, views.value), sheet.order(sorting.value));
  repaint(heatMap);
}

/** @param {number} index */
async function showSheet(index) {
  wantedSheet = index;
  const sheet = await Sheet.unpack(DATA.sheets[index]);
  if (wantedSheet !== index) return;
  [...element("sheets", HTMLElement).children].forEach((button, at) => button.setAttribute("aria-pressed", String(at === index)));
  arrange(sheet);
}

/** @param {number} number */
async function toggleFinding(number) {
  litFinding = litFinding === number ? 0 : number;
  if (DATA.sheets.length) await showSheet(DATA.findings[number - 1].sheet);
  if (!litFinding) return;
  update((map) => choose(map, map.nextProblem()));
  element("matrix", HTMLElement).scrollIntoView();
  canvas.focus({ preventScroll: true });
}

/** @param {HeatMap} map */
function findHost(map) {
  const wanted = finder.value.trim().toLowerCase();
  const names = map.order.map((port) => map.sheet.ports[port].host.toLowerCase());
  const place = names.includes(wanted) ? names.indexOf(wanted) : names.findIndex((name) => name.includes(wanted));
  finder.setAttribute("aria-invalid", String(place < 0));
  if (!wanted || place < 0) return;
  map.zoom(Math.max(1, 14 / map.size));
  map.centreOn(place, place);
  choose(map, [place, place]);
}

/** @param {number} right @param {number} down @returns {(map: HeatMap) => void} */
function step(right, down) {
  return (map) => choose(map, map.chosen ? [map.chosen[0] + right, map.chosen[1] + down] : [Math.ceil(map.left), Math.ceil(map.top)]);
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
  n: (map) => choose(map, map.nextProblem()),
  Escape: (map) => {
    [litFinding, map.chosen] = [0, null];
    repaint(map);
  },
};

function listenToPointer() {
  /** How far the pointer has moved since it went down, or -1. */
  let dragged = -1;
  canvas.onpointerdown = (event) => {
    dragged = 0;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = ({ movementX, movementY }) => {
    if (dragged < 0) return;
    dragged += Math.abs(movementX) + Math.abs(movementY);
    update((map) => map.moveTo(map.left - movementX / map.size, map.top - movementY / map.size));
  };
  canvas.onpointercancel = () => (dragged = -1);
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    update((map) => {
      const [x, y] = map.placeAt(offsetX, offsetY);
      if (dragged < 4 && Math.min(offsetX, offsetY) >= map.margin) choose(map, [Math.floor(x), Math.floor(y)]);
    });
    dragged = -1;
  };
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    update((map) => map.zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY));
  };
}

function listenToControls() {
  canvas.onkeydown = (event) => {
    const action = KEYS[event.key === "=" ? "+" : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    update(action);
  };
  for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["zoom-fit", "0"], ["next-bad", "n"]]) {
    element(id, HTMLElement).onclick = () => update(KEYS[key]);
  }
  findingButtons.forEach((button, index) => button.addEventListener("click", () => toggleFinding(index + 1)));
  views.onchange = () => update(repaint);
  sorting.onchange = () => heatMap && arrange(heatMap.sheet);
  finder.oninput = () => update(findHost);
  window.onresize = () => update((map) => map.fit());
  for (const medium of ["print", "(prefers-color-scheme: dark)"]) matchMedia(medium).onchange = () => update(repaint);
  window.onbeforeprint = () => document.querySelectorAll("details").forEach((details) => (details.open = true));
}

async function start() {
  views.append(new Option("status"), ...DATA.metrics.map((metric) => new Option(metric.name)));
  if (DATA.metrics[0]?.isRate) views.append(new Option("A→B against B→A", "asymmetry"));
  DATA.sheets.forEach(({ title, troubled }, index) => {
    const button = make("button", { type: "button" }, title, troubled ? make("b", {}, ` · ${troubled.toLocaleString("en")} not passed`) : "");
    button.addEventListener("click", () => showSheet(index));
    if (DATA.sheets.length > 1) element("sheets", HTMLElement).append(button);
  });
  listenToPointer();
  listenToControls();
  if (DATA.sheets.length) await showSheet(DATA.findings.find((finding) => finding.hasCells)?.sheet ?? 0);
  document.body.dataset.ready = "true";
}

start();
