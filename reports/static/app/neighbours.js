// A finding among the rows that it is compared with: in order, and as a distribution.
"use strict";

const SERIES_ROWS = 120;
const FEWEST_TIMES = 10;
const FOCUS = { stroke: EXTREME, strokeWidth: 2, r: 8 };
const SUGGESTED = { stroke: GREEN, strokeWidth: 2, symbol: "plus", r: 5 };
const EXPECTED = { stroke: BLUE, strokeOpacity: 0.3, strokeWidth: 10 };

async function loadNeighbours(figure) {
  const [drawing, by] = [figure.querySelector(".drawing"), figure.querySelector("select").value];
  try {
    const data = await (await ask(`${figure.dataset.source}?${new URLSearchParams({ by })}`)).json();
    if (!figure.isConnected || figure.querySelector("select").value !== by) return;
    const holders = [["series", "in order"], ["spread", "as a histogram"]].map(([kind, about]) => {
      const holder = element("div", { className: "chart" }, element("script", { type: "application/json" }));
      Object.assign(holder.dataset, { chart: kind, about: `${data.name} ${about}` });
      chartData.set(holder, data);
      return holder;
    });
    drawing.replaceChildren(element("div", { className: "pair wide-first" }, ...holders), element("figcaption", {}, data.caption));
    // On a narrow screen the figure has no width until the finding is opened.
    new ResizeObserver(() => requestAnimationFrame(drawCharts)).observe(drawing);
    drawCharts();
  } catch (error) {
    drawing.replaceChildren(element("p", { className: "note" }, error.message));
  }
}

// `distance` is how far a row lies from the finding's first and last cell, and `focus` marks those cells.
function pointsOf({ x, y, level, focus, distance }) {
  return x.map((at, i) => ({ x: at, y: y[i], level: level[i], focus: focus[i], distance: distance[i] }));
}

// An axis for the unflagged values, which stretches to take in the finding if it can.
function valueAxis(data, points, pixels) {
  const unflagged = points.filter((point) => !point.level);
  const bulk = middleOf(unflagged.length ? unflagged : points, "y");
  const marked = [...points.filter((point) => point.focus).map((point) => point.y), data.suggestion];
  return axis(bulk, [...marked, ...points.map((point) => point.y)], { pixels, reach: 2.5 });
}

CHARTS.series = (data, width) => {
  const all = pointsOf(data);
  const during = all.filter((point) => !point.distance);
  const nearest = d3.sort(all, (point) => !point.focus, (point) => point.distance).slice(0, SERIES_ROWS + 2 * during.length);
  const crowded = new Set(nearest.map((point) => point.x)).size < FEWEST_TIMES; // as with many rows a day
  const points = d3.sort(crowded ? all : nearest, (point) => point.x).map((point) => ({ ...point, title: `${timeLabel(data.kind, point.x)}: ${exact(point.y)}` }));
  const focus = points.filter((point) => point.focus);
  const y = valueAxis(data, points, 300);
  const channels = { x: "x", y: (point) => y.place(point.y) };
  const oneEach = new Set(points.map((point) => point.x)).size > 0.9 * points.length;
  const joined = oneEach && isSmooth(points.filter((point) => !point.level).map((point) => point.y));
  const lone = data.cells === 1 ? focus : [];
  const ranged = data.lower !== null || data.upper !== null ? lone : [];
  const suggested = data.suggestion === null ? [] : lone;
  const chart = plot(width, {
    height: 230, marginLeft: leftMargin(y), marginTop: 24, marginBottom: 48, marginRight: 16,
    x: { ...timeScale(data.kind, data.x_label), ticks: width / 110, inset: 12 },
    y: y.scale,
    marks: [
      yMarks(y, data.name),
      Plot.rect(lone.length ? [] : [d3.extent(focus, (point) => point.x)], { x1: "0", x2: "1", fill: EXTREME, fillOpacity: 0.12 }),
      Plot.ruleX(ranged, { x: "x", y1: () => y.cut(data.lower ?? -Infinity), y2: () => y.cut(data.upper ?? Infinity), ...EXPECTED }),
      joined ? Plot.line(points, { ...channels, stroke: BLUE, strokeWidth: 1 }) : null,
      levelMarks(points, channels),
      Plot.dot(lone, { ...channels, ...FOCUS }),
      Plot.dot(suggested, { x: "x", y: () => y.place(data.suggestion), ...SUGGESTED }),
    ],
  });
  return [chart, legend(
    lone.length ? ["this value", Plot.dot([[0, 0]], { ...FOCUS, r: 5 })] : ["this finding", Plot.frame({ fill: EXTREME, fillOpacity: 0.2 })],
    ranged.length && lineKey("expected range", EXPECTED),
    suggested.length && ["suggestion", Plot.dot([[0, 0]], SUGGESTED)],
    ...levelKeys(points),
    gutterKey(y),
  )];
};

CHARTS.spread = (data, width) => {
  const points = pointsOf(data);
  const x = valueAxis(data, points, width - 50);
  const ends = [x.cut(-Infinity), x.cut(Infinity)];
  const bins = d3.bin().domain(ends).thresholds(d3.ticks(...ends, Math.min(40, 10 + points.length / 4)))(points.map((point) => point.y));
  const y = axis([0, d3.max(bins, (bin) => bin.length) || 1], [], { pixels: 300 });
  y.ticks = y.ticks.filter(Number.isInteger);
  const at = (value) => (value === null ? [] : [x.place(value)]);
  const chart = plot(width, {
    height: 230, marginLeft: leftMargin(y), marginTop: 24, marginBottom: 48, marginRight: 16,
    x: x.scale,
    y: { domain: [0, y.scale.domain[1]] },
    marks: [
      yMarks(y, "rows"),
      xMarks(x, data.name).slice(1),
      Plot.rectY(bins.filter((bin) => bin.length), { x1: "x0", x2: "x1", y: "length", fill: BAR, insetLeft: 0.5 }),
      Plot.ruleY([0]),
      Plot.ruleX(at(data.suggestion), { stroke: GREEN, strokeWidth: 2, strokeDasharray: "4 3" }),
      Plot.ruleX(at(data.value), { stroke: EXTREME, strokeWidth: 2 }),
    ],
  });
  return [chart, legend(
    data.value !== null && lineKey("this value", { stroke: EXTREME, strokeWidth: 2 }),
    data.suggestion !== null && lineKey("suggestion", { stroke: GREEN, strokeWidth: 2, strokeDasharray: "4 3" }),
  )];
};
