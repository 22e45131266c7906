// Makes the page show its state, and lets the controls change that.

const canvas = element("map", HTMLCanvasElement);
const views = element("view", HTMLSelectElement);
const sorting = element("sort", HTMLSelectElement);

/** @type {?HeatMap} */
let heatMap = null;
/** The sheet that was last unpacked, and what the map was last arranged and painted for. */
const shown = { index: -1, sheet: /** @type {?Promise<Sheet>} */ (null), sort: "", look: "" };
let frame = 0;
let addressTimer = 0;
/** Browsers refuse an address for every frame of a drag. */
const ADDRESS_PAUSE_MS = 150;

/** @param {HeatMap} map */
function noteZoom(map) {
  state.zoom = map.zoomWords();
  element("zoomed", HTMLElement).classList.toggle("off", !map.isZoomed());
  const [inSight, all] = [Math.round(map.inSight()), map.order.length].map((count) => count.toLocaleString("en"));
  element("zoomed-words", HTMLElement).textContent = `Zoomed in on ${inSight} of ${all} ports.`;
}

/** Changes the map, and draws it with the next frame. @param {(map: HeatMap) => void} change */
function update(change) {
  if (!heatMap) return;
  const before = heatMap.zoomWords();
  change(heatMap);
  if (heatMap.zoomWords() !== before) {
    noteZoom(heatMap);
    clearTimeout(addressTimer);
    addressTimer = setTimeout(() => writeAddress("zoom"), ADDRESS_PAUSE_MS);
  }
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => heatMap?.draw());
}

/** @param {HeatMap} map @param {?[number, number]} place @param {"view" | "keys"} step */
function choose(map, place, step = "view") {
  if (!place || place.some((at) => at < 0 || at >= map.order.length)) return;
  const [to, from] = place.map((at) => fullName(map.sheet.ports[map.order[at]]));
  map.chosen = place;
  const keepInSight = (/** @type {HeatMap} */ own) => {
    own.bringIntoView(...place);
    keepInWindow(own);
  };
  go({ from, to, at: "matrix" }, keepInSight, step);
}

/** A finding is lit only on the rails where it has cells or ports. @param {HeatMap} map */
function light(map) {
  const [{ sheet }, number] = [map, state.finding];
  const finding = DATA.findings[number - 1];
  const cells = finding?.cellsOn[state.sheet];
  const suspects = new Set(finding?.ports);
  if (cells === undefined) map.isLit = null;
  else if (cells > 0) map.isLit = (_, cell) => sheet.kind(cell).findings.includes(number);
  else map.isLit = (row, cell) => suspects.has(sheet.ports[row].id) || suspects.has(sheet.ports[sheet.columns[cell]].id);
  element("lit", HTMLElement).hidden = !map.isLit;
  if (!map.isLit) return;
  const link = make("a", { href: `#finding-${number}` }, `Finding ${number}`);
  element("lit-words", HTMLElement).replaceChildren(link, ` is lit, and other cells are faded: ${finding.summary.replaceAll("`", "")}`);
}

/** @param {HeatMap} map */
function paint(map) {
  map.painter = painterOf(map.sheet, state.view);
  light(map);
  element("caption", HTMLElement).textContent = `${map.sheet.title}. ${map.painter.caption()}`;
  element("legend", HTMLElement).replaceChildren(...map.painter.legend());
  showSpread(map.painter);
}

/** On another rail, the same hosts' cell is chosen. @param {HeatMap} map */
function placeChoice(map) {
  const [column, row] = [state.to, state.from].map((name) => map.sheet.portLike(name));
  map.chosen = column < 0 || row < 0 ? null : [map.places[column], map.places[row]];
  if (map.chosen) [state.to, state.from] = [column, row].map((port) => fullName(map.sheet.ports[port]));
  showDetail(map);
}

/** @param {(map: HeatMap) => void} [then] */
async function showMatrix(then) {
  if (shown.index !== state.sheet) [shown.index, shown.sheet] = [state.sheet, Sheet.unpack(DATA.sheets[state.sheet])];
  const unpacking = shown.sheet;
  const sheet = await unpacking;
  if (!sheet || unpacking !== shown.sheet) return;
  [...element("sheets", HTMLElement).children].forEach((own, at) => own.setAttribute("aria-pressed", String(at === state.sheet)));
  [views.value, sorting.value] = [state.view, state.sort];
  if (heatMap?.sheet !== sheet || shown.sort !== state.sort) {
    heatMap = new HeatMap(canvas, painterOf(sheet, state.view), sheet.order(state.sort));
    [shown.sort, shown.look] = [state.sort, ""];
  }
  if (heatMap.zoomWords() !== state.zoom) heatMap.zoomTo(state.zoom.split("_").map(Number));
  const look = `${state.view} ${state.finding}`;
  if (shown.look !== look) paint(heatMap);
  shown.look = look;
  placeChoice(heatMap);
  then?.(heatMap);
  noteZoom(heatMap);
  heatMap.draw();
}

/** @param {(map: HeatMap) => void} [then] Called once the map shows the state. */
function show(then) {
  return Promise.all([showHost(), DATA.sheets.length && showMatrix(then)]);
}

/** A host's page stays open only while the chosen cell is one of that host's. @param {Partial<State>} change */
function leavesHost({ host, from, to }) {
  const isOfHost = (/** @type {string | undefined} */ port) => port?.startsWith(`${state.host}/`);
  return Boolean(state.host && host === undefined && from && !isOfHost(from) && !isOfHost(to));
}

/** @param {Partial<State>} change @param {(map: HeatMap) => void} [then] @param {"view" | "keys" | "typing"} step */
async function go(change, then, step = "view") {
  if (leavesHost(change)) {
    state.host = "";
    clearSearch();
  }
  Object.assign(state, change);
  await show(then);
  writeAddress(step);
}

function scrollToState() {
  const part = document.getElementById(state.at);
  if (state.at !== "matrix" || !heatMap) {
    if (part?.matches(".findings > li")) part.querySelector("details")?.setAttribute("open", "");
    return part?.scrollIntoView();
  }
  (isPanelOverMap() ? canvas : part)?.scrollIntoView();
  canvas.focus({ preventScroll: true });
  keepInWindow(heatMap);
}

/** @param {Partial<State>} change */
function showInMatrix(change) {
  return go({ ...change, at: "matrix" }, scrollToState);
}

async function followAddress() {
  clearTimeout(addressTimer);
  clearSearch();
  Object.assign(state, stateOfAddress());
  await show();
  scrollToState();
}

/** A link within the page keeps all else that the address has. @param {MouseEvent} event */
function followLink(event) {
  const address = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  if (!address || !address.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ at: address.slice(1) }).then(scrollToState);
}

function listenToControls() {
  for (const own of document.querySelectorAll("button[data-finding]")) {
    const { start } = DATA.findings[Number(own.getAttribute("data-finding")) - 1];
    if (start) own.addEventListener("click", () => showInMatrix(atProblem(start)));
    else own.remove();
  }
  const finder = element("find", HTMLInputElement);
  finder.oninput = () => search(finder);
  element("unlight", HTMLElement).onclick = () => go({ finding: 0 });
  views.onchange = () => go({ view: views.value, at: "matrix" });
  sorting.onchange = () => go({ sort: sorting.value, zoom: "", at: "matrix" });
  window.onresize = () => update((map) => map.resize());
  window.onpopstate = followAddress;
  document.addEventListener("click", followLink);
  for (const medium of ["print", "(prefers-color-scheme: dark)"]) matchMedia(medium).onchange = () => update(paint);
  window.onbeforeprint = () => document.querySelectorAll("details").forEach((details) => (details.open = true));
}

async function start() {
  views.append(...VIEWS.map(([name, title]) => new Option(title, name)));
  DATA.sheets.forEach(({ title, troubled }, sheet) => {
    const own = button(title, () => go({ sheet, zoom: "", at: "matrix" }));
    if (troubled) own.append(make("b", {}, ` · ${troubled.toLocaleString("en")} not passed`));
    if (DATA.sheets.length > 1) element("sheets", HTMLElement).append(own);
  });
  element("next-bad", HTMLButtonElement).disabled = !PROBLEMS.length;
  listenToPointer(canvas);
  listenToKeys();
  listenToControls();
  await followAddress();
  document.body.dataset.ready = "true";
}

start();
