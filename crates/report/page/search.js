// Finds hosts and cables by whatever the page prints: names, expressions, ports, addresses, switches and cells.

/**
 * @typedef {{host: Host, ports: HostPort[]}} Match
 * @typedef {{names: string[], words: string, status: number, finding: ?number}} Cable One direction of it.
 */

const MOST_MATCHES = 200;
const MOST_CABLES = 16;

/** @type {?Promise<Cable[]>} */
let unpackedCables = null;

/** Whether ranges such as `01-08,12` have these digits. @param {string} ranges @param {string} digits */
function isInRanges(ranges, digits) {
  return ranges.split(",").some((range) => {
    const [first, last = first] = range.split("-");
    const number = Number(digits);
    return Number(first) <= number && number <= Number(last) && String(number).padStart(first.length, "0") === digits;
  });
}

/** A test of whole names, for a pattern with ranges and `*`. @param {string} pattern @returns {(name: string) => boolean} */
function matcher(pattern) {
  // Every second part is the inside of a pair of brackets.
  const parts = pattern.split(/\[([\d,-]+)\]/);
  const literal = (/** @type {string} */ text) => text.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*");
  const shape = new RegExp(`^${parts.map((part, at) => (at % 2 ? "(\\d+)" : literal(part))).join("")}$`, "i");
  return (name) => shape.exec(name)?.slice(1).every((digits, at) => isInRanges(parts[2 * at + 1], digits)) ?? false;
}

/** So that gpu37 finds gpu037. @param {string} name */
function withoutPadding(name) {
  return name.replace(/(?<!\d)0+(?=\d)/g, "");
}

/**
 * Gives the ports of a host that one term names, or null if it names neither those nor the host.
 * @param {string} term @param {(name: string) => string} spelling @returns {(host: Host) => ?HostPort[]}
 */
function termTest(term, spelling) {
  const test = (/** @type {string} */ pattern) => {
    const matches = matcher(pattern);
    return (/** @type {string} */ name) => matches(name) || matches(spelling(name));
  };
  const [whole, slash] = [test(term), term.indexOf("/")];
  const [ofHost, ofPort] = slash < 0 ? [() => true, whole] : [test(term.slice(0, slash)), test(term.slice(slash + 1))];
  return (host) => {
    if (whole(host.name)) return [];
    const isNamed = (/** @type {HostPort} */ port) => ofHost(host.name) && (ofPort(port.name) || ofPort(port.name.replace(/:\d+$/, "")));
    const ports = host.ports.filter((port) => isNamed(port) || [port.switch ?? "", ...port.cables, ...port.addresses].some(whole));
    return ports.length ? ports : null;
  };
}

/** @param {Host[]} hosts @param {string} text @returns {Match[]} */
function matching(hosts, text) {
  // A switch's name may hold spaces, so the text is first tried as one name.
  for (const spelling of [String, withoutPadding]) {
    for (const terms of [[text], text.match(/(?:\[[^\]]*\]|[^\s,])+/g) ?? []]) {
      const tests = terms.map((term) => termTest(term, spelling));
      const matches = hosts.flatMap((host) => {
        const found = tests.map((test) => test(host)).filter((ports) => ports !== null);
        return found.length ? [{ host, ports: found.flat() }] : [];
      });
      if (matches.length) return matches;
    }
  }
  return [];
}

/** @param {string} words @param {Match[]} found */
function hostList(words, found) {
  const item = (/** @type {Match} */ { host, ports }) =>
    make("li", {}, button(ports.length === 1 ? `${host.name}/${ports[0].name}` : host.name, () => openHost(host, ports[0])), " ", standingTag(host));
  const more = found.length > MOST_MATCHES ? ` The first ${MOST_MATCHES} are listed.` : "";
  found.sort((a, b) => Number(a.host.standing === "good") - Number(b.host.standing === "good"));
  return [make("p", {}, words + more), make("ul", {}, ...found.slice(0, MOST_MATCHES).map(item))];
}

/** Those between switches that have an end of this name or address, the worst first. @param {Cable[]} cables @param {string} text */
function cableList(cables, text) {
  const isNamed = matcher(text);
  const found = cables.filter(({ names }) => names.some(isNamed)).sort((a, b) => b.status - a.status);
  if (!found.length) return [];
  const passed = found.filter(({ status }) => status === 0).length;
  const more = found.length > MOST_CABLES ? ` The worst ${MOST_CABLES} are listed, and cables.csv has them all.` : "";
  const item = (/** @type {Cable} */ { words, status, finding }) =>
    make("li", {}, make("i", { class: `key ${STATUSES[status]}` }), `${words}: ${STATUSES[status]}`, finding ? ", finding " : "", findingLinks(finding ? [finding] : []) ?? "");
  return [
    make("p", {}, `Cables between switches at ${text}: ${passed} of ${found.length} directions pass.${more}`),
    make("ol", { class: "marks" }, ...found.slice(0, MOST_CABLES).map(item)),
  ];
}

/** The source's port on the rail where the cell is worst, of those that the text allows. @param {Match} from @param {Match} to */
async function worstSource(from, to) {
  const [sources, destinations] = [from, to].map(({ host, ports }) => (ports.length ? ports : host.ports));
  const candidates = sources.filter(({ rail }) => destinations.some((port) => port.rail === rail));
  let worst = { port: candidates.at(0) ?? sources.at(0), status: 0 };
  for (const port of candidates.filter(({ cells, passed }) => passed < cells && candidates.length > 1)) {
    const sheet = await Sheet.unpack(DATA.sheets[port.rail]);
    const cell = sheet.find(sheet.portLike(`${from.host.name}/${port.name}`), sheet.portLike(`${to.host.name}/`));
    if (cell >= 0 && sheet.statuses[cell] > worst.status) worst = { port, status: sheet.statuses[cell] };
  }
  return worst.port;
}

function clearSearch() {
  const finder = element("find", HTMLInputElement);
  finder.value = "";
  finder.removeAttribute("aria-invalid");
  element("matches", HTMLElement).replaceChildren();
}

/** A host is opened only if the text names it and no other. @param {HTMLInputElement} finder */
async function search(finder) {
  const typed = finder.value;
  const [hosts, cables] = await Promise.all([allHosts(), (unpackedCables ??= unpackLines(DATA.cables))]);
  const text = typed.trim().replace(/[:,.]$/, "");
  const [first, second = []] = text.split(/\s*(?:<?->|→)\s*/).map((end) => (end ? matching(hosts, end) : []));
  const isCell = first.length === 1 && second.length === 1;
  const port = isCell ? await worstSource(first[0], second[0]) : first[0]?.ports[0];
  if (finder.value !== typed) return;

  const shown = text ? cableList(cables, text) : [];
  finder.setAttribute("aria-invalid", String(Boolean(text) && !first.length && !shown.length));
  if (first.length > 1) shown.unshift(...hostList(`${first.length.toLocaleString("en")} hosts match.`, first));
  if (text && !first.length && !shown.length) {
    const alike = matching(hosts, `*${text.replace(/\s.*/, "")}*`);
    shown.push(...hostList(`Nothing in this run is named ${text}.${alike.length ? " These hold that text:" : ""}`, alike));
  }
  element("matches", HTMLElement).replaceChildren(...shown);
  if (first.length !== 1) return go({ host: "", from: "", to: "", zoom: "", at: "hosts" }, undefined, "typing");
  await openHost(first[0].host, port, isCell ? `${second[0].host.name}/${second[0].ports[0]?.name ?? ""}` : undefined);
}
