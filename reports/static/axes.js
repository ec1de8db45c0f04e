// What the charts share: colours, number formats, legends, and axes that one huge value cannot flatten.
"use strict";

// By name, a function that gives a chart's nodes. It takes the data, the width, and a function that draws
// the chart again. The data object lasts between drawings, so it can hold what the reader has picked.
const CHARTS = {};

const [PAPER, INK, SOFT, RULE, WASH, BAR, BLUE, PALE, GREEN, OUTLIER, EXTREME] =
  "paper ink soft rule wash bar blue pale green outlier extreme".split(" ").map((name) => `var(--${name})`);

// Indexed by a point's level.
const LEVELS = [
  { fill: SOFT, fillOpacity: 0.3, r: 1.8 },
  { stroke: OUTLIER, strokeWidth: 1.3, r: 2.8 },
  { fill: EXTREME, symbol: "diamond2", r: 3.4 },
];
const INNER = { stroke: INK, strokeDasharray: "5 3", strokeWidth: 1 };
const OUTER = { stroke: INK, strokeDasharray: "1 3", strokeWidth: 1.2 };

const finite = (values) => values.filter(Number.isFinite);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const ordinary = (value) => !value || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e15);
const exact = (value) => d3.format(ordinary(value) ? ",.10~r" : ".6~e")(value);
const abbreviated = (value) => d3.format(".3~s")(value).replace("G", "B");

function short(value) {
  if (!ordinary(value)) return d3.format(".2~e")(value);
  return Math.abs(value) < 1e5 ? d3.format(",.4~r")(value) : abbreviated(value);
}

function plot(width, options) {
  return Plot.plot({ width, style: { font: "inherit", fontSize: "12px", color: SOFT }, ...options });
}

// An axis that spans `bulk`, and grows by at most `reach` times that to take in `values`.
// Values farther out sit in a shaded gutter at its end, which is labelled with the farthest.
function axis(bulk, values, { pixels, log = false, reach = 1.5 }) {
  const [to, from] = log ? [(value) => (value > 0 ? Math.log(value) : -Infinity), Math.exp] : [Number, Number];
  let [low, high] = bulk.map((value) => clamp(to(value), -1e300, 1e300));
  const all = finite(values);
  const span = high - low || d3.min(all, (value) => Math.abs(to(value) - low) || NaN) || Math.abs(low) * 4 || 40;
  const [least, most] = d3.extent(all);
  // Where a gutter is needed anyway, there is little to gain from stretching.
  const room = (distance) => span * (distance <= reach * span ? reach : Math.min(reach, 0.6));
  const [floor, ceiling] = [low - room(low - to(least)), high + room(to(most) - high)];
  [low, high] = d3.extent([low, high, ...all.map(to).filter((value) => value >= floor && value <= ceiling)]);
  const pad = Math.max((high - low || span) * 0.025, Math.abs(high) * 1e-14, 1e-300);
  [low, high] = [low - pad, high + pad];
  const gutter = ((high - low) * 40) / pixels;
  const [under, over] = [to(least) < low, to(most) > high];
  const domain = [low - under * gutter, high + over * gutter].map(from);
  const scale = (log ? d3.scaleLog() : d3.scaleLinear()).domain([low, high].map(from));
  const gutters = [
    under && { from: domain[0], to: from(low), at: from(low - gutter / 2), farthest: least },
    over && { from: from(high), to: domain[1], at: from(high + gutter / 2), farthest: most },
  ].filter(Boolean);
  const clear = (tick) => gutters.every(({ at }) => Math.abs(to(tick) - to(at)) > 1.3 * gutter);
  const ticks = roundTicks(scale, log, clamp(pixels / 85, 3, 10)).filter(clear);
  return {
    gutters,
    ticks,
    format: tickFormat(ticks),
    scale: { type: log ? "log" : "linear", domain },
    place: (value) => (to(value) < low ? from(low - gutter / 2) : to(value) > high ? from(high + gutter / 2) : value),
    within: (value) => Number.isFinite(value) && to(value) >= low && to(value) <= high,
    cut: (value) => from(clamp(to(value), low, high)),
  };
}

function roundTicks(scale, log, count) {
  const ticks = scale.ticks(count);
  if (!log) return ticks;
  const leading = (digits) => ticks.filter((tick) => digits.includes(tick.toExponential(0)[0]));
  return [ticks, leading("125"), leading("13")].find((some) => some.length <= count + 1) ?? leading("1");
}

function tickFormat(ticks) {
  if (ticks.some((tick) => Number(tick.toPrecision(12)) !== Number(tick.toPrecision(3)))) return exact;
  const large = d3.max(ticks, Math.abs) >= 1e5;
  return (tick) => (large && Math.abs(tick) >= 1e3 && ordinary(tick) ? abbreviated(tick) : short(tick));
}

function xMarks({ gutters, ticks, format }, label) {
  const far = { x: "at", frameAnchor: "bottom", lineAnchor: "top", dy: 9, fill: EXTREME };
  return [
    Plot.gridX(ticks, { stroke: RULE, strokeOpacity: 0.7 }),
    Plot.rect(gutters, { x1: "from", x2: "to", fill: WASH }),
    Plot.text(gutters, { ...far, text: (gutter) => short(gutter.farthest) }),
    Plot.axisX(ticks, { tickFormat: format, tickSize: 0, tickPadding: 9, label, labelAnchor: "center", labelArrow: "none" }),
  ];
}

function yMarks({ gutters, ticks, format }, label) {
  const far = { y: "at", frameAnchor: "left", textAnchor: "end", dx: -6, fill: EXTREME };
  return [
    Plot.gridY(ticks, { stroke: RULE, strokeOpacity: 0.7 }),
    Plot.rect(gutters, { y1: "from", y2: "to", fill: WASH }),
    Plot.text(gutters, { ...far, text: (gutter) => short(gutter.farthest) }),
    Plot.axisY(ticks, { tickFormat: format, tickSize: 0, tickPadding: 6, label, labelArrow: "none" }),
  ];
}

const leftMargin = ({ ticks, format, gutters }) =>
  14 + 7 * d3.max([...ticks.map(format), ...gutters.map((gutter) => short(gutter.farthest)), "000"], (text) => text.length);

// Points have `level`, and `title` where they are flagged.
function levelMarks(points, channels) {
  const unflagged = points.length < 300 ? { ...LEVELS[0], fillOpacity: 0.6, r: 2.5 } : LEVELS[0];
  return [unflagged, ...LEVELS.slice(1)].map((style, level) =>
    Plot.dot(points.filter((point) => point.level === level), { ...channels, ...style, title: level ? "title" : undefined }));
}

// Each entry is false, or a label with the mark that it explains.
function legend(...entries) {
  const swatch = (mark) => Plot.plot({ width: 20, height: 12, margin: 0, axis: null, marks: [mark] });
  return element("div", { className: "legend" }, ...entries.filter(Boolean).map(([label, mark]) => element("span", {}, swatch(mark), label)));
}

const lineKey = (label, style) => [label, Plot.ruleY([0], style)];
const gutterKey = (...axes) => axes.some(({ gutters }) => gutters.length) && ["off the scale", Plot.frame({ fill: WASH, stroke: RULE })];
const levelKeys = (points) =>
  ["outlier", "extreme"].map((label, i) => points.some(({ level }) => level === i + 1) && [label, Plot.dot([[0, 0]], LEVELS[i + 1])]);

// A time axis is of the kind "time" or "utc" (milliseconds since 1970), "seconds" or "number".
const isDated = (kind) => kind === "time" || kind === "utc";
const timeLabel = (kind, at) => (isDated(kind) ? d3.utcFormat("%Y-%m-%d %H:%M:%S")(new Date(at)) : exact(at));

function timeScale(kind, name) {
  const unit = { utc: " (UTC)", seconds: " (seconds)" }[kind] ?? "";
  return { type: isDated(kind) ? "utc" : "linear", label: name + unit, labelAnchor: "center", labelArrow: "none" };
}

// Whether neighbours resemble each other enough for a line through them to mean something.
function isSmooth(values) {
  const middle = d3.median(values);
  return d3.median(d3.pairs(values, (a, b) => Math.abs(a - b))) <= 0.8 * d3.median(values, (value) => Math.abs(value - middle));
}

// A menu of `labels`. `choose` gets the index of the one that is picked.
function picker(prompt, labels, choose) {
  const options = d3.sort(labels.map((label, value) => element("option", { value }, label)), (a, b) => collator.compare(a.text, b.text));
  const menu = element("select", { ariaLabel: prompt }, element("option", { value: "" }, `${prompt}…`), ...options);
  menu.onchange = () => menu.value && choose(Number(menu.value));
  return element("div", { className: "controls" }, menu);
}

// The range of a field without its few farthest values.
function middleOf(points, field) {
  const values = d3.sort(finite(points.map((point) => point[field])));
  const skip = values.length > 4 ? Math.ceil(values.length * 0.01) : 0;
  return [values[skip] ?? 0, values.at(-1 - skip) ?? 1];
}
