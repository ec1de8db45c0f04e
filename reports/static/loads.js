// One measure of a table's loads over time, with the range that was expected and the loads that had incidents.
"use strict";

const INCIDENT = { warning: { stroke: OUTLIER, strokeWidth: 1.6, r: 3.6 }, error: { ...LEVELS[2], r: 4.6 } };

CHARTS.loads = ({ name, labels, levels, notes, observed, lower, upper }, width) => {
  const loads = labels.map((label, order) => ({ order, level: levels[order], value: observed[order], lower: lower[order], upper: upper[order] }));
  const good = loads.filter((load) => load.level !== "error");
  const bulk = d3.extent(finite([...middleOf(good.length ? good : loads, "value"), d3.median(lower), d3.median(upper)]));
  const y = axis(bulk, observed, { pixels: 260, reach: 1 });
  const at = (field, how) => (load) => (load[field] === null ? NaN : y[how](load[field]));
  const describe = ({ order, value, lower: low, upper: high }) => [
    `${labels[order]}: ${value === null ? "no values" : exact(value)}`,
    low !== null && high !== null && `expected ${short(low)} to ${short(high)}`,
    notes[order],
  ].filter(Boolean).join("\n");
  const channels = { x: "order", y: at("value", "place") };
  const column = { x1: (load) => load.order - 0.5, x2: (load) => load.order + 0.5 };
  const [last, having] = [loads.length - 1, (level) => loads.filter((load) => load.level === level)];
  const end = (order, frameAnchor) => Plot.text([labels[order]], { frameAnchor, dy: 18 });
  return [plot(width, {
    height: 170, marginLeft: leftMargin(y), marginTop: 24, marginBottom: 26, marginRight: 6,
    x: { domain: [-0.5, last + 0.5], axis: null },
    y: y.scale,
    marks: [
      yMarks(y, name),
      end(0, "bottom-left"),
      end(last, "bottom-right"),
      Plot.areaY(loads, { x: "order", y1: at("lower", "cut"), y2: at("upper", "cut"), curve: "step", fill: BLUE, fillOpacity: 0.18 }),
      Plot.rect(having("error"), { ...column, fill: EXTREME, fillOpacity: 0.14 }),
      Plot.line(loads, { ...channels, stroke: BLUE, strokeWidth: 1.2 }),
      last < 80 ? Plot.dot(having(null), { ...channels, fill: BLUE, r: 2 }) : null,
      Object.entries(INCIDENT).map(([level, style]) => Plot.dot(having(level), { ...channels, ...style })),
      Plot.rect(loads, { ...column, fill: PAPER, fillOpacity: 0, title: describe }),
    ],
  })];
};
