// The run's data, as src/html writes it.

/**
 * @typedef {{id: number, host: string, name: string, switch: ?string, lid: ?number, gids: Record<number, string>}} Port
 * @typedef {{byGid: boolean, slots: [number, number], mtu: number}} Route
 * @typedef {{status: number, probes: [string, string][], delivered: ?boolean, error: string, findings: number[], route: ?Route}} Kind
 * @typedef {{value: number, words: string}} Limit
 * @typedef {{title: string, ports: Port[], cells: number, stretches: number, counted: number, troubled: number, kinds: Kind[], limits: (?Limit)[], packed: string}} PackedSheet
 * @typedef {{name: string, probe: string, isRate: boolean, fetches: boolean}} Metric
 * @typedef {{sheet: number, from: string, to: string, probe: ?string, finding: number}} Problem
 * @typedef {{summary: string, severity: string, cause: string, cellsOn: Record<number, number>, ports: number[], start: ?Problem}} Finding
 * @typedef {{probes: string[], metrics: Metric[], sheets: PackedSheet[], findings: Finding[], unexplained: Problem[], hosts: string, cables: string}} Data
 */

/** From best to worst, as `Kind.status` counts them. */
const STATUSES = ["pass", "untested", "slow", "flaky", "fail"];
const MARKS = ["", "?", "!", "~", "×"];

/**
 * @template {typeof Element} T
 * @param {string} id
 * @param {T} type
 * @returns {InstanceType<T>}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return /** @type {InstanceType<T>} */ (found);
}

/**
 * Children that are strings become text, never markup.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "rect", "line", "text"].includes(tag);
  const made = document.createElementNS(`http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @type {Data} */
const DATA = JSON.parse(element("data", HTMLScriptElement).text);

/** @param {number} value @param {number} digits */
function significant(value, digits) {
  return value >= 10 ** (digits - 1) ? value.toFixed(0) : value.toPrecision(digits);
}

/** @param {Metric} metric @param {number} value */
function withUnit(metric, value, digits = 3) {
  if (!metric.isRate) return `${significant(value, digits)} µs`;
  return value < 1 ? `${significant(value * 1e3, digits)} Mb/s` : `${significant(value, digits)} Gb/s`;
}

/** @param {Port} port */
function fullName(port) {
  return `${port.host}/${port.name}`;
}

/** @param {string} packed Compressed, and then in base 64. */
function inflate(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @template T @param {string} packed A line of JSON for each. @returns {Promise<T[]>} */
async function unpackLines(packed) {
  return (await inflate(packed).text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

/** @param {string} words @param {() => void} action */
function button(words, action) {
  const made = make("button", { type: "button" }, words);
  made.addEventListener("click", action);
  return made;
}

/** A list of facts. Those without a value are left out. @param {[string, ?(Node | string)][]} rows */
function factList(rows) {
  const entries = rows.flatMap(([title, value]) => (value ? [make("dt", {}, title), make("dd", { "data-field": title }, value)] : []));
  return make("dl", { class: "facts" }, ...entries);
}

/** Links to findings, by their numbers. @param {(number | string)[]} numbers */
function findingLinks(numbers) {
  const links = numbers.flatMap((number) => [", ", make("a", { href: `#finding-${number}` }, `number ${number}`)]);
  return numbers.length ? make("span", {}, ...links.slice(1)) : null;
}

/**
 * Gives each cell the value of its stretch.
 * @template {Uint32Array | Float32Array} T
 * @param {T} values
 * @param {Uint32Array} lengths
 * @param {T} cells
 */
function repeated(values, lengths, cells) {
  for (let stretch = 0, cell = 0; stretch < lengths.length; stretch++) {
    for (const end = cell + lengths[stretch], value = values[stretch]; cell < end; cell++) cells[cell] = value;
  }
  return cells;
}

/** One rail's cells, row by row. A cell is an index into the arrays. */
class Sheet {
  /** @param {PackedSheet} packed @param {Uint8Array} bytes */
  constructor(packed, bytes) {
    let at = 0;
    /** @param {number} count */
    const words = (count) => {
      const column = new Uint32Array(count);
      for (let shift = 0; shift < 32; shift += 8) {
        for (let index = 0; index < count; index++) column[index] |= bytes[at++] << shift;
      }
      return column;
    };
    this.title = packed.title;
    this.ports = packed.ports;
    this.limits = packed.limits;
    this.kinds = packed.kinds;
    const inRows = words(packed.ports.length);
    const [gaps, lengths, kinds] = [0, 1, 2].map(() => words(packed.stretches));
    /** The readings of each stretch of like cells. */
    this.ofStretches = DATA.metrics.map(() => new Float32Array(words(packed.stretches).buffer));
    this.lengths = lengths;
    const [columns, statuses] = [new Uint32Array(packed.cells), new Uint8Array(packed.cells)];
    this.columns = columns;
    this.statuses = statuses;
    this.kindOf = repeated(kinds, lengths, new Uint32Array(packed.cells));
    this.readings = this.ofStretches.map((values) => repeated(values, lengths, new Float32Array(packed.cells)));
    /** Where each row begins, and one entry more. */
    this.starts = new Uint32Array(inRows.length + 1);
    /** For each port, the sum of its cells' statuses. */
    this.badness = new Uint32Array(inRows.length);
    for (let row = 0, stretch = 0, cell = 0; row < inRows.length; row++) {
      for (let column = 0, last = stretch + inRows[row]; stretch < last; stretch++) {
        const status = this.kinds[kinds[stretch]].status;
        column += gaps[stretch];
        for (const end = cell + lengths[stretch]; cell < end; cell++, column++) {
          columns[cell] = column;
          if (status === 0) continue;
          statuses[cell] = status;
          this.badness[row] += status;
          this.badness[column] += status;
        }
      }
      this.starts[row + 1] = cell;
    }
    const [sources, destinations, sent, lost] = [0, 1, 2, 3].map(() => words(packed.counted));
    /** The cells whose datagrams were counted on the quiet fabric. @type {Map<number, {sent: number, lost: number}>} */
    this.datagrams = new Map();
    sources.forEach((row, index) => this.datagrams.set(this.find(row, destinations[index]), { sent: sent[index], lost: lost[index] }));
    this.datagrams.delete(-1);
  }

  /** @param {PackedSheet} packed */
  static async unpack(packed) {
    return new Sheet(packed, new Uint8Array(await inflate(packed.packed).arrayBuffer()));
  }

  /** The port of this full name, or else that host's port on this sheet, or -1. @param {string} name */
  portLike(name) {
    const exact = this.ports.findIndex((port) => fullName(port) === name);
    return exact >= 0 ? exact : this.ports.findIndex((port) => port.host === name.split("/")[0]);
  }

  /** The cell from one port to another, or -1. @param {number} row @param {number} column */
  find(row, column) {
    let [low, high] = [this.starts[row], this.starts[row + 1]];
    // In a full row, the cell is where the column says.
    const guess = low + column - Number(column > row);
    if (guess < high && this.columns[guess] === column) return guess;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.columns[middle] === column) return middle;
      if (this.columns[middle] < column) low = middle + 1;
      else high = middle;
    }
    return -1;
  }

  /** @param {number} cell */
  kind(cell) {
    return this.kinds[this.kindOf[cell]];
  }

  /** The least and the greatest reading. @param {number} metric @returns {[number, number]} */
  range(metric) {
    let [least, most] = [Infinity, -Infinity];
    for (const value of this.ofStretches[metric]) {
      if (value < least) least = value;
      if (value > most) most = value;
    }
    return [least, most];
  }

  /** The ports in the order that they are shown. @param {string} key */
  order(key) {
    const compare = new Intl.Collator("en", { numeric: true }).compare;
    /** @type {Record<string, (a: number, b: number) => number>} */
    const keys = {
      name: () => 0,
      switch: (a, b) => compare(this.ports[a].switch ?? "", this.ports[b].switch ?? ""),
      badness: (a, b) => this.badness[b] - this.badness[a],
    };
    return [...this.ports.keys()].sort((a, b) => keys[key](a, b) || compare(this.ports[a].host, this.ports[b].host));
  }
}
