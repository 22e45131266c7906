// The view of lost datagrams. Each port counts them with only some of its peers.

/** The powers of ten at the ends of the scale. */
const [LEAST_LOSS, MOST_LOSS] = [-6, -1];

/** @param {number} share */
function percent(share) {
  return `${Number((100 * share).toPrecision(2))}%`;
}

class LossPainter extends Painter {
  /** @param {Sheet} sheet */
  constructor(sheet) {
    super(sheet, "loss");
    this.blank = tone("panel");
  }

  /** A loss is marked only if a finding is about it, or nothing arrived. @param {number} cell */
  status(cell) {
    const count = this.sheet.datagrams.get(cell);
    if (!count?.lost) return 0;
    if (count.lost === count.sent) return STATUSES.indexOf("fail");
    return this.sheet.kind(cell).findings.some((number) => DATA.findings[number - 1]?.cause === "loss") ? STATUSES.indexOf("flaky") : 0;
  }

  /** @param {number} _row @param {number} cell */
  colour(_row, cell) {
    const count = this.sheet.datagrams.get(cell);
    if (!count) return this.blank;
    if (!count.lost || this.status(cell)) return this.statuses[this.status(cell)];
    const along = (Math.log10(count.lost / count.sent) - LEAST_LOSS) / (MOST_LOSS - LEAST_LOSS);
    return this.worse[Math.round(STEPS * (0.25 + 0.75 * Math.min(1, Math.max(0, along))))];
  }

  /** @param {number} _row @param {number} cell @param {number} size */
  text(_row, cell, size) {
    const [count, mark] = [this.sheet.datagrams.get(cell), MARKS[this.status(cell)]];
    if (!count || size < 38) return mark;
    return count.lost ? `${percent(count.lost / count.sent)}${mark}` : "0";
  }

  caption() {
    return "Rows send to columns. The share of datagrams that were lost on the quiet fabric. A blank cell was not counted.";
  }

  legend() {
    const key = (/** @type {string} */ kind, /** @type {string} */ words) => make("span", {}, make("i", { class: `key ${kind}` }), words);
    const stops = [this.worse[Math.round(STEPS / 4)], this.worse[STEPS]].map(css).join();
    const ramp = make("i", { class: "ramp", style: `background: linear-gradient(to right, ${stops})` });
    return [key("blank", "not counted"), key("pass", "none lost"), make("span", {}, percent(10 ** LEAST_LOSS), ramp, percent(10 ** MOST_LOSS)), key("flaky", "flaky"), key("fail", "fail")];
  }
}

/** @param {Sheet} sheet @param {string} view */
function painterOf(sheet, view) {
  return view === "loss" ? new LossPainter(sheet) : new Painter(sheet, view);
}
