// The heat map's canvas. Places count cells in the order shown, from the top left.

const LARGEST_CELL = 64;
/** Below this many pixels, cells are drawn straight into the bitmap. */
const SMALL_CELL = 7;
/** A cell that did not pass is never drawn smaller, nor covered by a better one. */
const LEAST_TROUBLE = 3;
/** The width of the strip along each axis that shows the switches. */
const STRIP = 16;

class HeatMap {
  /** @param {HTMLCanvasElement} canvas @param {Painter} painter @param {number[]} order */
  constructor(canvas, painter, order) {
    this.canvas = canvas;
    this.painter = painter;
    this.sheet = painter.sheet;
    this.order = order;
    this.places = new Uint32Array(order.length);
    order.forEach((port, place) => (this.places[port] = place));
    const isMixed = new Set(this.sheet.ports.map((port) => port.host)).size < order.length;
    this.labels = this.sheet.ports.map((port) => (isMixed ? `${port.host}/${port.name}` : port.host).replace(/^.{2,}(.{22})$/, "…$1"));
    /** Each stretch of places whose ports are on one switch. @type {{name: string, start: number, end: number}[]} */
    this.stretches = [];
    order.forEach((port, place) => {
      const [name, last] = [this.sheet.ports[port].switch, this.stretches.at(-1)];
      if (last?.name === name && last.end === place) last.end++;
      else if (name) this.stretches.push({ name, start: place, end: place + 1 });
    });
    this.strip = this.stretches.length ? STRIP : 0;
    this.margin = this.strip + 16 + Math.ceil(7.2 * this.labels.reduce((most, label) => Math.max(most, label.length), 0));
    /** Which cells are lit, if a finding is chosen. @type {?(row: number, cell: number) => boolean} */
    this.isLit = null;
    /** The chosen cell's column and row. @type {?[number, number]} */
    this.chosen = null;
    /** The map's width, and a cell's, in pixels. */
    this.side = 0;
    this.size = 0;
    /** The place at the map's top left corner. */
    this.left = 0;
    this.top = 0;
    this.fit();
  }

  fit() {
    const room = Math.min((this.canvas.parentElement?.clientWidth ?? 0) - this.margin - 8, 720);
    this.side = Math.floor(Math.max(40, Math.min(room, LARGEST_CELL * this.order.length)));
    [this.size, this.left, this.top] = [this.side / Math.max(1, this.order.length), 0, 0];
  }

  /** How many ports are in sight along each side. */
  inSight() {
    return this.side / this.size;
  }

  isZoomed() {
    return this.size * this.order.length > this.side + 1;
  }

  /** The part that is in sight, as its left, its top and its side. Empty for the whole map. */
  zoomWords() {
    return this.isZoomed() ? [this.left, this.top, this.inSight()].map((value) => Number(value.toFixed(2))).join("_") : "";
  }

  /** @param {number[]} part As in `zoomWords`. */
  zoomTo([left, top, side]) {
    this.fit();
    if (!(left >= 0 && top >= 0 && side > 0)) return;
    this.zoom(this.order.length / side);
    this.moveTo(left, top);
  }

  resize() {
    this.zoomTo([this.left, this.top, this.inSight()]);
  }

  /** Zooms in on the chosen cell until names can be read. */
  closeIn() {
    this.zoom(Math.max(1, 14 / this.size));
    if (this.chosen) this.centreOn(...this.chosen);
  }

  /** @param {number} x @param {number} y */
  bringIntoView(x, y) {
    const [right, down] = [x - this.left, y - this.top];
    if (Math.min(right, down) < -0.5 || Math.max(right, down) > this.side / this.size - 0.5) this.centreOn(x, y);
  }

  /** @param {number} left @param {number} top */
  moveTo(left, top) {
    const last = Math.max(0, this.order.length - this.side / this.size);
    [this.left, this.top] = [left, top].map((place) => Math.min(last, Math.max(0, place)));
  }

  /** @param {number} x @param {number} y */
  centreOn(x, y) {
    const half = this.side / this.size / 2;
    this.moveTo(x + 0.5 - half, y + 0.5 - half);
  }

  /** The place under a point of the canvas. @param {number} x @param {number} y @returns {[number, number]} */
  placeAt(x, y) {
    return [this.left + (x - this.margin) / this.size, this.top + (y - this.margin) / this.size];
  }

  /** Keeps the given point of the canvas still. @param {number} factor */
  zoom(factor, x = this.margin + this.side / 2, y = x) {
    const [column, row] = this.placeAt(x, y);
    this.size = Math.max(this.side / this.order.length, Math.min(LARGEST_CELL, this.size * factor));
    this.moveTo(column - (x - this.margin) / this.size, row - (y - this.margin) / this.size);
  }

  /** @param {(row: number, cell: number, x: number, y: number, colour: number) => void} visit */
  eachVisible(visit) {
    const { sheet, size, side, painter, isLit, places } = this;
    const paper = tone("paper");
    // Where many cells share a pixel, one of those that pass stands for them all.
    const inPixel = Math.max(1, Math.floor(1 / (size * devicePixelRatio)));
    for (let place = Math.floor(this.top); place < Math.min(this.order.length, this.top + side / size); place++) {
      const [row, y] = [this.order[place], (place - this.top) * size];
      const [start, end] = [sheet.starts[row], sheet.starts[row + 1]];
      const every = 2 * (end - start) > places.length ? inPixel : 1;
      for (let cell = start; cell < end; cell++) {
        const isCovered = place % every > 0 || cell % every > 0;
        if (isCovered && sheet.statuses[cell] === 0 && !(isLit && isLit(row, cell))) continue;
        const x = (places[sheet.columns[cell]] - this.left) * size;
        if (x <= -size || x >= side) continue;
        const colour = painter.colour(row, cell);
        visit(row, cell, x, y, isLit && !isLit(row, cell) ? mix(colour, paper, 0.75) : colour);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {number} ratio */
  drawSmall(context, ratio) {
    const width = Math.floor(this.side * ratio);
    const image = context.createImageData(width, width);
    const [pixels, ranks] = [new Uint32Array(image.data.buffer), new Uint8Array(width * width)];
    this.eachVisible((row, cell, x, y, colour) => {
      const status = this.painter.status(cell);
      const rank = 1 + status + (this.isLit?.(row, cell) ? STATUSES.length : 0);
      const size = Math.ceil(ratio * (status > 0 ? Math.max(this.size, LEAST_TROUBLE) : this.size));
      const [left, top] = [Math.min(Math.floor(x * ratio), width - size), Math.min(Math.floor(y * ratio), width - size)];
      for (let line = Math.max(0, top); line < top + size; line++) {
        for (let at = line * width + Math.max(0, left); at < line * width + left + size; at++) {
          if (ranks[at] > rank) continue;
          ranks[at] = rank;
          pixels[at] = colour | 0xff000000;
        }
      }
    });
    context.putImageData(image, this.margin * ratio, this.margin * ratio);
  }

  /** @param {CanvasRenderingContext2D} context */
  drawLarge(context) {
    const size = this.size;
    context.textAlign = "center";
    this.eachVisible((row, cell, x, y, colour) => {
      context.fillStyle = css(colour);
      context.fillRect(x + 0.5, y + 0.5, size - 1, size - 1);
      const text = this.painter.text(row, cell, size);
      if (!text) return;
      context.font = `${this.painter.status(cell) ? 700 : 400} ${Math.min(text.length > 1 ? 12 : 20, size)}px system-ui, sans-serif`;
      context.fillStyle = inkOn(colour);
      context.fillText(text, x + size / 2, y + size / 2 + 1, size - 2);
    });
  }

  /** @param {CanvasRenderingContext2D} context */
  drawLabels(context) {
    const every = Math.ceil(13 / this.size) * (this.size < SMALL_CELL ? 2 : 1);
    context.fillStyle = css(tone("ink"));
    for (const [axis, first] of [this.left, this.top].entries()) {
      const chosen = this.chosen?.[axis] ?? -Infinity;
      context.save();
      const isLevel = axis === 0 && this.margin - this.strip - 12 < this.size;
      if (axis === 0 && !isLevel) context.rotate(-Math.PI / 2);
      context.textAlign = isLevel ? "center" : axis === 0 ? "left" : "right";
      for (let place = Math.floor(first); place < this.order.length; place++) {
        const along = (place + 0.5 - first) * this.size;
        if (along > this.side) break;
        if (along < 0 || (place !== chosen && (place % every !== 0 || Math.abs(place - chosen) * this.size < 13))) continue;
        context.font = `${place === chosen ? 700 : 400} 12px ui-monospace, monospace`;
        context.fillText(this.labels[this.order[place]], isLevel ? along : axis === 0 ? 7 : -7, isLevel ? -11 : along);
      }
      context.restore();
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  drawSwitches(context) {
    context.font = "11px system-ui, sans-serif";
    context.textAlign = "center";
    for (const [axis, first] of [this.left, this.top].entries()) {
      context.save();
      // Along the left edge, the text runs upwards.
      if (axis === 1) context.rotate(-Math.PI / 2);
      this.stretches.forEach(({ name, start, end }, index) => {
        const [from, to] = [start, end].map((place) => Math.min(this.side, Math.max(0, (place - first) * this.size)));
        const along = axis === 0 ? from : -to;
        context.fillStyle = css(tone(index % 2 ? "even" : "line"));
        context.fillRect(along, -this.margin, to - from, STRIP);
        context.fillStyle = css(tone("ink"));
        if (context.measureText(name).width < to - from) context.fillText(name, along + (to - from) / 2, STRIP / 2 + 1 - this.margin);
      });
      context.restore();
    }
  }

  draw() {
    const [context, ratio, whole] = [this.canvas.getContext("2d"), window.devicePixelRatio, this.margin + this.side + 8];
    if (!context) return;
    this.canvas.width = this.canvas.height = Math.ceil(whole * ratio);
    this.canvas.style.width = this.canvas.style.height = `${whole}px`;
    this.canvas.classList.toggle("zoomed", this.isZoomed());
    context.setTransform(ratio, 0, 0, ratio, this.margin * ratio, this.margin * ratio);
    context.textBaseline = "middle";
    this.drawSwitches(context);
    this.drawLabels(context);
    context.beginPath();
    context.rect(0, 0, this.side, this.side);
    context.clip();
    if (this.size < SMALL_CELL) this.drawSmall(context, ratio);
    else this.drawLarge(context);
    if (!this.chosen) return;
    const pad = Math.max(-1, (12 - this.size) / 2);
    context.strokeStyle = css(tone("ink"));
    context.lineWidth = 2;
    // The chosen cell, and then its opposite.
    for (const [x, y] of [this.chosen, [this.chosen[1], this.chosen[0]]]) {
      context.strokeRect((x - this.left) * this.size - pad, (y - this.top) * this.size - pad, this.size + 2 * pad, this.size + 2 * pad);
      context.setLineDash([3, 3]);
    }
  }

  /** The first cell after the chosen one that is lit, or else that did not pass. @returns {?[number, number]} */
  nextCell() {
    const { sheet, order } = this;
    const [count, [after, start]] = [order.length, this.chosen ?? [-1, 0]];
    for (let step = 0; step <= count && count > 0; step++) {
      const y = (start + step) % count;
      let x = Infinity;
      for (let cell = sheet.starts[order[y]]; cell < sheet.starts[order[y] + 1]; cell++) {
        const place = this.places[sheet.columns[cell]];
        if ((this.isLit?.(order[y], cell) ?? sheet.statuses[cell] > 0) && (step > 0 || place > after)) x = Math.min(x, place);
      }
      if (x < count) return [x, y];
    }
    return null;
  }
}
