// Finds hosts by whatever the page prints: names, expressions, ports, switches and cells.

const MOST_MATCHES = 200;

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

/**
 * Gives the ports of a host that one term names, or null if it names neither those nor the host.
 * @param {string} term @returns {(host: Host) => ?HostPort[]}
 */
function termTest(term) {
  const [whole, slash] = [matcher(term), term.indexOf("/")];
  const [ofHost, ofPort] = slash < 0 ? [() => true, whole] : [matcher(term.slice(0, slash)), matcher(term.slice(slash + 1))];
  return (host) => {
    if (whole(host.name)) return [];
    const isNamed = (/** @type {HostPort} */ port) => ofHost(host.name) && (ofPort(port.name) || ofPort(port.name.replace(/:\d+$/, "")));
    const ports = host.ports.filter((port) => isNamed(port) || [port.switch ?? "", ...port.cables].some(whole));
    return ports.length ? ports : null;
  };
}

/** @param {Host[]} hosts @param {string} text @returns {{host: Host, ports: HostPort[]}[]} */
function matching(hosts, text) {
  const by = (/** @type {string[]} */ terms) => {
    const tests = terms.map(termTest);
    return hosts.flatMap((host) => {
      const found = tests.map((test) => test(host)).filter((ports) => ports !== null);
      return found.length ? [{ host, ports: found.flat() }] : [];
    });
  };
  // A switch's name may hold spaces, so the text is first tried as one name.
  const asOne = by([text]);
  return asOne.length ? asOne : by(text.match(/(?:\[[^\]]*\]|[^\s,])+/g) ?? []);
}

/** @param {string} words @param {{host: Host, ports: HostPort[]}[]} found */
function listMatches(words, found) {
  const item = (/** @type {{host: Host, ports: HostPort[]}} */ { host, ports }) =>
    make("li", {}, button(ports.length === 1 ? `${host.name}/${ports[0].name}` : host.name, () => openHost(host, ports[0])), " ", standingTag(host));
  const more = found.length > MOST_MATCHES ? ` The first ${MOST_MATCHES} are listed.` : "";
  found.sort((a, b) => Number(a.host.standing === "good") - Number(b.host.standing === "good"));
  element("matches", HTMLElement).replaceChildren(make("p", {}, words + more), make("ul", {}, ...found.slice(0, MOST_MATCHES).map(item)));
}

/** A host is opened only if the text names it and no other. @param {HTMLInputElement} finder */
async function search(finder) {
  const hosts = await allHosts();
  const text = finder.value.trim().replace(/[:,.]$/, "");
  const [first, second] = text.split(/\s*(?:<?->|→)\s*/).map((end) => (end ? matching(hosts, end) : []));
  finder.setAttribute("aria-invalid", String(Boolean(text) && !first.length));
  element("matches", HTMLElement).replaceChildren();
  if (first.length === 1) {
    const [{ host, ports }] = first;
    await openHost(host, ports[0]);
    if (second?.length === 1) await go({ to: `${second[0].host.name}/${second[0].ports[0]?.name ?? ""}` });
    return;
  }
  if (first.length) listMatches(`${first.length.toLocaleString("en")} hosts match.`, first);
  else if (text) {
    const alike = matching(hosts, `*${text.replace(/\s.*/, "")}*`);
    listMatches(`Nothing in this run is named ${text}.${alike.length ? " These hold that text:" : ""}`, alike);
  }
  await go({ host: "", from: "", to: "" });
}
