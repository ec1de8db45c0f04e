// Several columns at once: scatter plots, fitted lines and coefficients.
"use strict";

function scatter(data, width, reach, extra = () => []) {
  const points = data.x.map((x, i) => ({ x, y: data.y[i], level: data.level[i], title: `${exact(x)}, ${exact(data.y[i])}` }));
  const usual = points.filter((point) => !point.level);
  const [x, y] = [["x", width - 60], ["y", 420]].map(([field, pixels]) =>
    axis(middleOf(usual.length ? usual : points, field), data[field], { pixels, reach }));
  const chart = plot(width, {
    height: clamp(width * 0.7, 270, 360), marginLeft: leftMargin(y), marginTop: 24, marginBottom: 42, marginRight: 12,
    x: x.scale,
    y: y.scale,
    marks: [
      xMarks(x, data.x_label),
      yMarks(y, data.y_label),
      levelMarks(points, { x: (point) => x.place(point.x), y: (point) => y.place(point.y) }),
      extra(x, y),
    ],
  });
  return [chart, points, gutterKey(x, y)];
}

CHARTS.cloud = (data, width) => {
  const [chart, points, gutter] = scatter(data, width, 2);
  return [chart, legend(...levelKeys(points), gutter)];
};

const FITS = {
  with: { stroke: EXTREME, strokeDasharray: "7 4", symbol: "diamond2" },
  without: { stroke: BLUE, symbol: "circle" },
  treated: { stroke: INK, strokeDasharray: "2 3", symbol: "square" },
};
const lineOf = (fit) => ({ stroke: FITS[fit].stroke, strokeDasharray: FITS[fit].strokeDasharray, strokeWidth: 2 });
const dotOf = (fit) => ({ fill: FITS[fit].stroke, symbol: FITS[fit].symbol, r: 3.6 });

// The part of a line that lies on the x axis, in short steps. A browser draws far ends slowly, or not at all.
function onScale(line, x, y) {
  const [from, to] = [x.cut(line[0][0]), x.cut(line.at(-1)[0])];
  const height = d3.scaleLinear(line.map(([at]) => at), line.map(([, value]) => value));
  return d3.quantize(d3.interpolate(from, to), 300).map((at) => [at, y.within(height(at)) ? height(at) : NaN]);
}

CHARTS.fit = (data, width) => {
  const fits = Object.keys(data.lines).filter((fit) => data.lines[fit].length > 1);
  const [chart, points, gutter] = scatter(data, width, 3, (x, y) =>
    // The solid line goes first, so that the dashed ones show where they coincide with it.
    d3.sort(fits, (fit) => fit !== "without").map((fit) => Plot.line(onScale(data.lines[fit], x, y), lineOf(fit))));
  const marked = data.picked === "split" ? [["in the split", Plot.dot([[0, 0]], LEVELS[1])]] : levelKeys(points);
  return [chart, legend(...fits.map((fit) => lineKey(data.names[fit], lineOf(fit))), ...marked, gutter)];
};

CHARTS.intervals = ({ terms, names }, width) => {
  const fits = Object.keys(names);
  const lines = fits.length + 2.4; // a term's name, its fits, and a gap
  const rows = terms.map(({ term, fits: byFit }, index) => {
    const [low, high] = d3.extent([0, ...finite(Object.values(byFit).flat())]);
    const share = (value) => (value - low) / (high - low || 1);
    const estimates = Object.entries(byFit).map(([fit, [estimate, from, to]]) => ({
      fit, estimate, y: index * lines + 1 + fits.indexOf(fit),
      at: share(estimate), from: share(from ?? estimate), to: share(to ?? estimate),
      title: `${names[fit]}: ${short(estimate)}${from === null ? "" : `, from ${short(from)} to ${short(to)}`}`,
    }));
    return { term, top: index * lines, zero: share(0), estimates };
  });
  const estimates = rows.flatMap((row) => row.estimates);
  const step = rows.length * lines > 16 ? 16 : 21;
  const chart = plot(width, {
    height: 20 + rows.length * lines * step, marginTop: 12, marginBottom: 8, marginLeft: 8, marginRight: 70,
    x: { domain: [0, 1], axis: null },
    y: { domain: [rows.length * lines - 0.5, 0], axis: null },
    marks: [
      Plot.rect(rows, { y1: (row) => row.top + 0.5, y2: (row) => row.top + lines - 1.9, fill: WASH, insetLeft: -8, insetRight: -8 }),
      Plot.text(rows, { y: "top", text: "term", frameAnchor: "left", dx: -8, dy: -1, fill: INK, fontWeight: 600 }),
      Plot.ruleX(rows, { x: "zero", y1: (row) => row.top + 0.5, y2: (row) => row.top + lines - 1.9, stroke: SOFT }),
      Plot.text(rows, { x: "zero", y: (row) => row.top + lines - 1.9, text: () => "0", dy: 8, fontSize: 11 }),
      fits.map((fit) => {
        const ofFit = estimates.filter((estimate) => estimate.fit === fit);
        return [
          Plot.ruleY(ofFit, { y: "y", x1: "from", x2: "to", stroke: FITS[fit].stroke, strokeWidth: 2, title: "title" }),
          Plot.dot(ofFit, { x: "at", y: "y", title: "title", ...dotOf(fit) }),
        ];
      }),
      Plot.text(estimates, { y: "y", frameAnchor: "right", dx: 70, text: ({ estimate }) => short(estimate) }),
    ],
  });
  return [chart, legend(...fits.map((fit) => [names[fit], Plot.dot([[0, 0]], dotOf(fit))]))];
};
