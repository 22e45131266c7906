// How a cell looks in each view. Colours are numbers whose bytes are red, green and blue, lowest first.

/** One of the style sheet's colours. @param {string} name */
function tone(name) {
  const digits = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim().slice(1);
  const value = parseInt(digits.length === 3 ? digits.replace(/./g, "$&$&") : digits, 16);
  return (value >> 16) | (value & 0xff00) | ((value & 0xff) << 16);
}

/** @param {number} colour */
function css(colour) {
  return `rgb(${colour & 0xff} ${(colour >> 8) & 0xff} ${(colour >> 16) & 0xff})`;
}

/** @param {number} from @param {number} to @param {number} share */
function mix(from, to, share) {
  let mixed = 0;
  for (let shift = 0; shift < 24; shift += 8) {
    mixed |= Math.round(((from >> shift) & 0xff) * (1 - share) + ((to >> shift) & 0xff) * share) << shift;
  }
  return mixed;
}

/** Dark or light text, whichever can be read on the colour. @param {number} colour */
function inkOn(colour) {
  return 0.3 * (colour & 0xff) + 0.59 * ((colour >> 8) & 0xff) + 0.11 * (colour >> 16) > 145 ? "#12171d" : "#fff";
}

/** The greatest difference between directions that the scale tells apart. */
const WIDEST_GAP = 0.5;
const STEPS = 63;

/** A view is one of `VIEWS`. All but `status` show one probe, and mark only the cells that did not pass that. */
class Painter {
  /** @param {Sheet} sheet @param {string} view */
  constructor(sheet, view) {
    this.sheet = sheet;
    this.view = view;
    this.metric = Math.max(0, DATA.metrics.findIndex((metric) => metric.name === view));
    this.values = sheet.readings[this.metric] ?? new Float32Array();
    this.statuses = STATUSES.map(tone);
    this.hasReadings = view === "asymmetry" || DATA.metrics.some((metric) => metric.name === view);
    const probe = this.hasReadings ? DATA.metrics[this.metric].probe : view;
    /** For each kind of cell. A probe that was not asked of it counts as untested. */
    this.statusOfKind = sheet.kinds.map((kind) =>
      view === "status" ? kind.status : STATUSES.indexOf(kind.probes.find(([name]) => name === probe)?.[1] ?? "untested"),
    );
    const [least, most] = DATA.metrics.length && sheet.range(this.metric)[1] > 0 ? sheet.range(this.metric) : [0, 0];
    // A scale of at least a fifth, so that the noise of a healthy fabric does not look like a pattern.
    const isRate = DATA.metrics[this.metric]?.isRate;
    this.least = isRate ? Math.min(least, 0.8 * most) : least;
    this.most = isRate ? most : Math.max(most, least / 0.8);
    /** @param {string} from @param {string} to */
    const ramp = (from, to) => {
      const ends = [tone(from), tone(to)];
      return Array.from({ length: STEPS + 1 }, (_, step) => mix(ends[0], ends[1], step / STEPS));
    };
    // The best readings are the faintest, so that all else stands out by its lightness alone.
    this.ramp = isRate ? ramp("high", "low") : ramp("low", "high");
    this.worse = ramp("even", "worse");
    this.better = ramp("even", "high");
  }

  /** @param {number} cell */
  status(cell) {
    return this.statusOfKind[this.sheet.kindOf[cell]];
  }

  /** By what share of the greater of the two a cell reads more than its opposite. @param {number} row @param {number} cell */
  gap(row, cell) {
    const [own, opposite] = [this.values[cell], this.values[this.sheet.find(this.sheet.columns[cell], row)]];
    return (own - opposite) / Math.max(own, opposite);
  }

  /** @param {number} row @param {number} cell */
  colour(row, cell) {
    const status = this.status(cell);
    const gap = this.view === "asymmetry" ? this.gap(row, cell) : NaN;
    if (!Number.isNaN(gap) && (status === 0 || STATUSES[status] === "slow")) {
      return (gap < 0 ? this.worse : this.better)[Math.round(STEPS * Math.min(1, Math.abs(gap) / WIDEST_GAP))];
    }
    if (status > 0 || !this.hasReadings) return this.statuses[status];
    if (this.view === "asymmetry") return this.statuses[STATUSES.indexOf("untested")];
    return this.ramp[Math.round((STEPS * (this.values[cell] - this.least)) / (this.most - this.least))] ?? this.statuses[0];
  }

  /** What is written in a cell of this many pixels. @param {number} row @param {number} cell @param {number} size */
  text(row, cell, size) {
    const [mark, value] = [MARKS[this.status(cell)], this.values[cell]];
    if (this.view === "asymmetry") {
      const points = Math.round(100 * this.gap(row, cell));
      const sign = points < 0 ? "−" : "+";
      if (Number.isNaN(points)) return mark;
      if (size >= 38) return `${points ? sign : ""}${Math.abs(points)}%${mark}`;
      return mark || (Math.abs(points) >= 10 ? sign : "");
    }
    if (size < 38 || !(value >= 0) || !this.hasNumbers()) return mark;
    const scaled = DATA.metrics[this.metric].isRate && this.most < 1 ? value * 1e3 : value;
    return `${scaled < 1 ? scaled.toFixed(2) : significant(scaled, 3)}${mark}`;
  }

  /** Among the statuses of all probes, one probe's reading would seem to be the reason for another's mark. */
  hasNumbers() {
    return this.most > 0 && (this.hasReadings || (this.view === "status" && DATA.metrics.filter(({ isRate }) => isRate).every(({ probe }) => probe === DATA.metrics[0].probe)));
  }

  caption() {
    const metric = DATA.metrics[this.metric];
    const sentences = [this.hasReadings && metric.fetches ? "Rows read from columns." : "Rows send to columns."];
    if (this.view === "status" && DATA.metrics.some(({ fetches }) => fetches)) sentences.push("In read-bw the data flows the other way, so a port that is slow one way marks both its row and its column here.");
    if (this.view === "asymmetry") sentences.push(`Each cell's ${metric.name} against the opposite direction's.`);
    else if (this.hasNumbers()) sentences.push(`Numbers are ${metric.name} in ${withUnit(metric, this.most).split(" ")[1]}.`);
    return sentences.join(" ");
  }

  legend() {
    const keys = STATUSES.map((status) => make("span", {}, make("i", { class: `key ${status}` }), status));
    if (!this.hasReadings || !(this.most > 0)) return keys;
    const metric = DATA.metrics[this.metric];
    const [from, stops, to] =
      this.view === "asymmetry"
        ? [`−${100 * WIDEST_GAP}%`, [this.worse[STEPS], this.worse[0], this.better[STEPS]], `+${100 * WIDEST_GAP}%`]
        : [withUnit(metric, this.least), [this.ramp[0], this.ramp[STEPS]], withUnit(metric, this.most)];
    const ramp = make("i", { class: "ramp", style: `background: linear-gradient(to right, ${stops.map(css).join()})` });
    return [make("span", {}, from, ramp, to), ...keys.slice(1)];
  }
}
