// A host's page. src/html/hosts.rs writes its data.

/**
 * @typedef {{name: string, rail: number, switch: ?string, cables: string[], cells: number, passed: number,
 *   readings: [string, [?string, ?string]][], findings: string[], addresses: string[], health: [string, string][],
 *   facts: [string, string][]}} HostPort
 * @typedef {{name: string, standing: string, isReference: boolean, isHeldBack: boolean, reason: ?string, findings: number[],
 *   facts: [string, string][], leftOut: string[], ports: HostPort[]}} Host
 */

const HELD_BACK =
  " No fault of its own was found. It is held back because some of its traffic crosses a faulty part of the fabric. Keep it out of production until that part is repaired, and a retest has passed.";

/** @type {?Promise<Host[]>} */
let unpackedHosts = null;

function allHosts() {
  unpackedHosts ??= unpackLines(DATA.hosts);
  return unpackedHosts;
}

/** @param {Host} host */
function standingTag(host) {
  return make("span", { class: `tag ${host.standing}` }, host.isReference ? `${host.standing} reference` : host.standing);
}

/** The state that shows a port on its rail. @param {Host} host @param {HostPort} port @returns {Partial<State>} */
function atPort(host, port) {
  const name = `${host.name}/${port.name}`;
  return { sheet: port.rail, from: name, to: name, finding: 0, zoom: "" };
}

/** The port that a finding names, or else the one that passed least. @param {Host} host */
function worstPort(host) {
  const failed = (/** @type {HostPort} */ port) => port.cells - port.passed;
  return [...host.ports].sort((a, b) => b.findings.length - a.findings.length || failed(b) - failed(a)).at(0);
}

/** @param {Host} host @param {HostPort} port */
function portCard(host, port) {
  const show = button(`Rail ${port.rail}`, () => showInMatrix(atPort(host, port)));
  /** @type {[string, ?(Node | string)][]} */
  const rows = [
    ["Findings", findingLinks(port.findings)],
    ["Cells", `${port.passed.toLocaleString("en")} of ${port.cells.toLocaleString("en")} pass`],
    ...port.readings.map(/** @returns {[string, string]} */ ([probe, ways]) => [probe, `${ways[0] ?? "nothing"} out, ${ways[1] ?? "nothing"} in`]),
    ...port.health,
    ["Cable to", port.cables.join(", ") || port.switch],
    ...port.facts,
  ];
  return make("section", { class: port.findings.length ? "port suspect" : "port" }, make("h4", {}, `${port.name} `, show), factList(rows));
}

/** @param {Host} host */
function hostPage(host) {
  const findings = host.findings.map((number) => {
    const { severity, summary } = DATA.findings[number - 1];
    return make("li", {}, make("a", { href: `#finding-${number}` }, `Finding ${number}`), `, ${severity}: ${summary.replaceAll("`", "")}`);
  });
  return [
    make("h3", { class: "plain" }, `${host.name} `, standingTag(host), " ", button("Close", () => go({ host: "" }))),
    make("p", { id: "reason" }, host.reason ?? "Each of its ports has passed, and so has every cell with the other good hosts."),
    ...(host.isHeldBack ? [make("p", { id: "held-back", class: "aside" }, make("b", {}, "Do not open this host."), HELD_BACK)] : []),
    make("ul", {}, ...findings),
    factList([...host.facts, ["Not tested", host.leftOut.join("; ")]]),
    make("div", { class: "ports" }, ...host.ports.map((port) => portCard(host, port))),
  ];
}

let shownHost = "";

async function showHost() {
  const name = state.host;
  if (name === shownHost) return;
  const host = name ? (await allHosts()).find((own) => own.name === name) : null;
  if (name !== state.host) return;
  shownHost = name;
  const absent = name ? [make("p", {}, `This run has no host named ${name}.`)] : [];
  element("host", HTMLElement).replaceChildren(...(host ? hostPage(host) : absent));
}

/** @param {Host} host @param {HostPort} [port] @param {string} [to] The other end of a cell to choose. */
function openHost(host, port = worstPort(host), to) {
  return go({ host: host.name, at: "hosts", ...(port && atPort(host, port)), ...(to && { to }) }, (map) => map.closeIn());
}
