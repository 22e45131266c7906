// The spread of a sheet's readings, with the threshold drawn in.

/** @param {Painter} painter */
function showSpread({ sheet, metric: index }) {
  const [least, greatest] = DATA.metrics.length ? sheet.range(index) : [0, 0];
  const figure = element("spread", HTMLElement);
  if (!(greatest > 0)) return figure.replaceChildren();
  const [metric, limit] = [DATA.metrics[index], sheet.limits[index]];
  const [bins, width, height] = [50, 320, 90];
  const end = 1.04 * Math.max(greatest, limit?.value ?? 0);
  const counts = new Uint32Array(bins);
  sheet.ofStretches[index].forEach((value, stretch) => {
    if (value >= 0) counts[Math.floor((bins * value) / end)] += sheet.lengths[stretch];
  });
  const tallest = Math.log1p(Math.max(...counts));
  const shapes = [...counts].flatMap((count, bin) => {
    const [tall, middle] = [(height * Math.log1p(count)) / tallest, ((bin + 0.5) * end) / bins];
    const isBeyond = limit && (metric.isRate ? middle < limit.value : middle > limit.value);
    const place = { x: (bin * width) / bins, y: height - tall, width: width / bins - 1, height: tall };
    return count ? [make("rect", { class: isBeyond ? "bar beyond" : "bar", ...place })] : [];
  });
  shapes.push(make("line", { class: "grid", x1: 0, x2: width, y1: height, y2: height }));
  for (const [share, anchor] of /** @type {const} */ ([[0, "start"], [0.5, "middle"], [1, "end"]])) {
    shapes.push(make("text", { x: share * width, y: height + 15, "text-anchor": anchor }, share ? withUnit(metric, share * end) : "0"));
  }
  if (limit) {
    const x = (width * limit.value) / end;
    shapes.push(make("line", { class: "limit", x1: x, x2: x, y1: -4, y2: height + 3 }));
  }
  const words = `From ${withUnit(metric, least)} to ${withUnit(metric, greatest)}. ${limit ? `Dashed: ${limit.words}. ` : ""}Heights are logarithmic.`;
  figure.replaceChildren(
    make("h4", {}, `Spread of ${metric.name}`),
    make("svg", { viewBox: `0 -10 ${width} ${height + 30}`, role: "img", "aria-label": words }, ...shapes),
    make("figcaption", { class: "hint" }, words),
  );
}
