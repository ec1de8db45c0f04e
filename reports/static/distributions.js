// One column: its histogram, its box plots, and its course in time.
"use strict";

const bell = (z) => Math.exp(-z * z / 2) / Math.sqrt(2 * Math.PI);
const CURVES = {
  normal: {
    label: "normal",
    style: { stroke: BLUE, strokeWidth: 1.8 },
    density: (x, { mean, sd }) => bell((x - mean) / sd) / sd,
  },
  lognormal: {
    label: "log-normal",
    style: { stroke: GREEN, strokeWidth: 1.8, strokeDasharray: "7 3" },
    density: (x, { mean, sd }) => (x > 0 ? bell((Math.log(x) - mean) / sd) / (sd * x) : 0),
  },
};

function fencesWithin({ within }, { lower, upper, extreme_lower, extreme_upper }) {
  const inner = [lower, upper].filter(within);
  return [inner, [extreme_lower, extreme_upper].filter((bound) => within(bound) && !inner.includes(bound))];
}

CHARTS.histogram = (data, width) => {
  const { counts, below, above, bulk } = data;
  const step = (bulk[1] - bulk[0]) / counts.length;
  const bins = counts.map((count, i) => ({ count, from: bulk[0] + i * step, to: bulk[0] + (i + 1) * step }));
  const x = axis(bulk, Object.values(data.fences), { pixels: width - 60, reach: 0.2 });
  const [inner, outer] = fencesWithin(x, data.fences);
  const fitted = Object.keys(CURVES).filter((name) => data[name]);
  const area = (d3.sum(counts) + below + above) * step;
  const places = d3.range(201).map((i) => bulk[0] + (i / 200) * (bulk[1] - bulk[0]));
  const y = axis([0, d3.max(counts) * 1.1], [], { pixels: 400 });
  y.ticks = y.ticks.filter(Number.isInteger);
  const beyond = (n, text, frameAnchor) => n > 0 && Plot.text([text], { frameAnchor, dy: -16 });
  const whose = data.grouped ? "pooled " : "";
  const chart = plot(width, {
    height: 270, marginLeft: leftMargin(y), marginTop: 24, marginBottom: 42, marginRight: 12,
    x: { domain: [x.cut(-Infinity), x.cut(Infinity)] },
    y: { domain: [0, y.scale.domain[1]] },
    marks: [
      yMarks(y, "rows"),
      xMarks({ ...x, gutters: [] }, data.name).slice(1),
      Plot.rectY(bins.filter((bin) => bin.count), {
        x1: "from", x2: "to", y: "count", fill: BAR, insetLeft: 0.5, clip: true,
        title: (bin) => `${short(bin.from)} to ${short(bin.to)}: ${exact(bin.count)}`,
      }),
      fitted.map((name) => Plot.line(places, {
        x: (at) => at, y: (at) => area * CURVES[name].density(at, data[name]), clip: true, ...CURVES[name].style,
      })),
      Plot.ruleX(inner, INNER),
      Plot.ruleX(outer, OUTER),
      Plot.ruleY([0]),
      beyond(below, `← ${exact(below)} more`, "top-left") || null,
      beyond(above, `${exact(above)} more →`, "top-right") || null,
    ],
  });
  return [chart, legend(
    ...fitted.map((name) => lineKey(CURVES[name].label, CURVES[name].style)),
    inner.length && lineKey(`${whose}inner fence`, INNER),
    outer.length && lineKey(`${whose}outer fence`, OUTER),
  )];
};

function describeBox(box) {
  const range = (low, high) => `${low == null ? "none" : exact(low)} to ${high == null ? "none" : exact(high)}`;
  return [
    `${box.label}: ${exact(box.n)} values`,
    `median ${short(box.median)}, quartiles ${short(box.q1)} and ${short(box.q3)}`,
    box.skipped ? `not assessed: ${box.skipped}` : `inner fences ${range(box.lower, box.upper)}`,
  ].join("\n");
}

// The boxes marked `spare` are drawn only once they are picked. The last one picked is highlighted.
CHARTS.boxes = (data, width, redraw) => {
  const spare = data.boxes.filter((box) => box.spare);
  const add = (index) => {
    spare[index].spare = false;
    data.picked = spare[index].group;
    redraw();
  };
  const boxes = data.boxes.filter((box) => !box.spare).map((box, row) => ({
    ...box, row,
    low: clamp(box.lower ?? box.min, box.min, box.q1),
    high: clamp(box.upper ?? box.max, box.q3, box.max),
  }));
  const points = boxes.flatMap(({ points = [], row, label }) => points.flatMap((values, i) =>
    finite(values).map((value) => ({ value, row, level: i + 1, title: `${label}: ${exact(value)}` }))));
  const narrow = width < 560;
  const marginRight = narrow ? 48 : 150;
  // A shortened name could be taken for another group's, so names that do not fit beside their boxes go above them.
  const longest = d3.max(boxes, (box) => box.label.length);
  const beside = longest <= (narrow ? 16 : 36);
  const marginLeft = beside ? 14 + 7 * longest : 4;
  const perLine = Math.floor((width - marginRight) / 6.6);
  const lines = (label) => label.match(new RegExp(`.{1,${perLine}}`, "gu")).join("\n");
  const labelHeight = beside ? 0 : 13 * Math.ceil(longest / perLine);
  const boxHeight = boxes.length > 8 || !beside ? 14 : 20;
  const step = boxHeight * 1.55 + labelHeight;
  const picked = (box) => data.picked !== undefined && box.group === data.picked;
  const naming = { y: "row", frameAnchor: "left", fill: INK, fontWeight: (box) => (picked(box) ? 700 : 400) };
  const x = boxAxis(data.bulk, boxes, points, width - marginLeft - marginRight);
  const at = (field) => (box) => x.cut(box[field]);
  const across = { y: "row", title: describeBox };
  const [pooled] = data.grouped ? fencesWithin(x, data.fences) : [[]];
  const margin = (dx, heading, text) => [
    Plot.text([heading], { frameAnchor: "top-right", dx, dy: -15, fontWeight: 600 }),
    Plot.text(boxes, { y: "row", frameAnchor: "right", dx, text }),
  ];
  const flagged = (box) => (box.pooled ? "" : box.skipped ? "n/a" : exact(box.outliers + box.extremes));
  const chart = plot(width, {
    height: 66 + boxes.length * step, marginLeft, marginRight, marginTop: 24 + labelHeight, marginBottom: 46,
    x: x.scale,
    y: { type: "band", domain: d3.range(boxes.length), paddingInner: 1 - boxHeight / step, paddingOuter: 0.1, axis: null },
    marks: [
      xMarks(x, x.scale.type === "log" ? `${data.name} (log scale)` : data.name),
      Plot.ruleX(pooled, INNER),
      beside
        ? Plot.text(boxes, { ...naming, text: "label", textAnchor: "end", dx: -9 })
        : Plot.text(boxes, { ...naming, text: (box) => lines(box.label), lineAnchor: "bottom", dy: -10, stroke: PAPER }),
      Plot.ruleY(boxes, { ...across, x1: at("low"), x2: at("high"), stroke: SOFT }),
      ["low", "high"].map((end) => Plot.tickX(boxes.filter((box) => x.within(box[end])), { ...across, x: end, stroke: SOFT, inset: 3 })),
      Plot.barX(boxes, {
        ...across, x1: at("q1"), x2: at("q3"),
        fill: (box) => (box.pooled ? RULE : box.skipped ? PAPER : PALE), stroke: (box) => (box.pooled || box.skipped ? SOFT : BLUE),
      }),
      Plot.tickX(boxes, { ...across, x: (box) => x.place(box.median), stroke: INK, strokeWidth: 2 }),
      levelMarks(uncovered(points, x), { x: (point) => x.place(point.value), y: "row" }),
      narrow ? null : margin(marginRight - 70, "values", (box) => exact(box.n)),
      margin(marginRight, "flags", flagged),
    ],
  });
  return [
    chart,
    legend(...levelKeys(points), pooled.length && lineKey("pooled inner fence", INNER), gutterKey(x)),
    spare.length ? picker("Add a group", spare.map((box) => `${box.label} (${counted(box.outliers + box.extremes, "flag")})`), add) : "",
  ];
};

// Of the points that would cover each other, the one farthest from zero.
function uncovered(points, x) {
  const pixel = Plot.scale({ x: { ...x.scale, range: [0, 400] } }).apply;
  const spots = d3.group(points, ({ row, level, value }) => [row, level, Math.round(pixel(x.place(value)))].join());
  return Array.from(spots.values(), (spot) => d3.greatest(spot, ({ value }) => Math.abs(value)));
}

// Groups of very different sizes are compared on a log scale. Else one odd group must not flatten the others.
function boxAxis([from, to], boxes, points, pixels) {
  const values = [...points.map((point) => point.value), ...boxes.map((box) => box.median)];
  const [low, high] = [d3.min(boxes, (box) => box.low), d3.max(boxes, (box) => box.high)];
  const least = d3.min(boxes, (box) => box.q1);
  if (least > 0 && Math.min(high, to * 1000) > 40 * least) {
    const floor = Math.max(d3.min(boxes, (box) => (box.low > 0 ? box.low : box.q1 / 4)), least / 30);
    return axis([floor, Math.min(high, to * 1000)], values, { pixels, log: true, reach: 0.6 });
  }
  const limit = (value) => clamp(value, from - 1.5 * (to - from), to + 1.5 * (to - from));
  return axis([limit(low), limit(high)], values, { pixels });
}

// One column's time plots, a group each. Those marked `spare` are drawn only once they are picked.
CHARTS.timelines = ({ plots }, width, redraw) => {
  const [drawn, spare] = [plots.filter((series) => !series.spare), plots.filter((series) => series.spare)];
  const add = (index) => {
    spare[index].spare = false;
    redraw();
  };
  return [
    ...drawn.flatMap((series) => [
      element("p", { className: "note" }, series.caption),
      ...timeline(series, width, drawn.length > 1 ? 220 : 280),
    ]),
    spare.length ? picker("Add a time plot", spare.map((series) => `${series.label} (${counted(series.flags, "flag")})`), add) : "",
  ];
};

function timeline(data, width, height) {
  const points = data.x.map((x, i) => ({ x, y: data.y[i], level: data.level[i], title: `${timeLabel(data.kind, x)}: ${exact(data.y[i])}` }));
  const usual = points.filter((point) => !point.level);
  const y = axis(middleOf(usual.length ? usual : points, "y"), data.y, { pixels: 420 });
  const [inner] = fencesWithin(y, data.fences);
  const smooth = isSmooth(usual.map((point) => point.y));
  const channels = { x: "x", y: (point) => y.place(point.y) };
  const chart = plot(width, {
    height, marginLeft: leftMargin(y), marginTop: 24, marginBottom: isDated(data.kind) ? 56 : 42, marginRight: 16,
    x: { ...timeScale(data.kind, data.order_by), inset: 6 },
    y: y.scale,
    marks: [
      yMarks(y, data.name),
      Plot.ruleY(inner, INNER),
      smooth ? Plot.line(points.filter((point) => y.within(point.y)), { ...channels, stroke: BLUE, strokeWidth: 1 }) : null,
      levelMarks(smooth ? points.filter((point) => point.level) : points, channels),
    ],
  });
  return [chart, legend(...levelKeys(points), inner.length && lineKey("inner fence", INNER), gutterKey(y))];
}
