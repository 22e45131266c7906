// The panel that tells of a cell and its opposite.

/** @param {Port} from @param {Port} to @param {Route} route */
function pathWords(from, to, { byGid, slots, mtu }) {
  if (byGid) return `GID ${from.gids[slots[0]] ?? ""} (index ${slots[0]}) to ${to.gids[slots[1]] ?? ""} (index ${slots[1]}), MTU ${mtu}`;
  if (from.lid === null) return "by rdma_cm";
  return `LID ${from.lid} to ${to.lid}, P_Key index ${slots[0]} to ${slots[1]}, MTU ${mtu}`;
}

/** @param {Sheet} sheet @param {number} row @param {number} column */
function direction(sheet, row, column) {
  const [from, to, cell] = [sheet.ports[row], sheet.ports[column], sheet.find(row, column)];
  const heading = make("h4", {}, `${fullName(from)} → ${fullName(to)}`);
  if (cell < 0) return make("section", {}, heading, make("p", {}, "Not part of this run."));
  const kind = sheet.kind(cell);
  const [status, count] = [STATUSES[kind.status], sheet.datagrams.get(cell)];
  /** @type {[string, ?(Node | string)][]} */
  const rows = [
    ["status", make("b", {}, make("i", { class: `key ${status}` }), status)],
    ["probes", kind.probes.map((probe) => probe.join(" ")).join(", ")],
    ...DATA.metrics.map(/** @returns {[string, ?string]} */ (metric, index) => {
      const value = sheet.readings[index][cell];
      return [metric.name, Number.isNaN(value) ? null : withUnit(metric, value, 4)];
    }),
    ["datagrams", count ? `${count.lost.toLocaleString("en")} of ${count.sent.toLocaleString("en")} lost` : null],
    ["payload", kind.delivered === null ? null : kind.delivered ? "arrived" : "did not arrive"],
    ["error", kind.error],
    ["path", kind.route && pathWords(from, to, kind.route)],
    ["switches", (from.switch ?? to.switch) && `${from.switch ?? "unknown"} to ${to.switch ?? "unknown"}`],
    ["finding", findingLinks(kind.findings)],
  ];
  return make("section", {}, heading, factList(rows));
}

/** @param {string} host */
function hostButton(host) {
  return button(`About ${host}`, () => go({ host, at: "hosts" }).then(scrollToState));
}

/** @param {Sheet} sheet @param {number} row @param {number} column */
function aboutCell(sheet, row, column) {
  if (row !== column) return [direction(sheet, row, column), direction(sheet, column, row)];
  const port = sheet.ports[row];
  const about = [port.switch && `On switch ${port.switch}.`, "Its row is what it sends, and its column what it receives."];
  return [make("h4", {}, fullName(port)), make("p", {}, about.filter(Boolean).join(" "))];
}

/** On paper, the matrix is left out, and the cell has a section of its own. @param {HeatMap} map */
function showDetail({ sheet, chosen, order }) {
  const [panel, printed] = [element("detail", HTMLElement), element("printed-cell", HTMLElement)];
  panel.classList.toggle("chosen", Boolean(chosen));
  printed.replaceChildren();
  if (!chosen) return panel.replaceChildren(make("p", { class: "hint" }, "Choose a cell to see both of its directions."));
  const [column, row] = chosen.map((place) => order[place]);
  const hosts = make("p", { class: "controls" }, ...[...new Set([row, column].map((port) => sheet.ports[port].host))].map(hostButton));
  const close = button("Close", () => go({ from: "", to: "" }));
  close.id = "close-cell";
  panel.replaceChildren(close, ...aboutCell(sheet, row, column), hosts);
  panel.scrollTop = 0;
  if (row !== column) printed.append(make("h2", {}, "The chosen cell"), ...aboutCell(sheet, row, column));
}
