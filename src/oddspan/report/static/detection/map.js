// The map of a fleet: a row for each series with events, and a mark for each event.

const MAP_HEIGHT = 340;
const DIRECTIONS = [
  { name: "up", colour: "odd", symbol: "triangle-up" },
  { name: "down", colour: "line", symbol: "triangle-down" },
  { name: "other", colour: "ink", symbol: "diamond" },
];

/** A mark has the rank of its `series`, its `number` there, an `incident`, a `direction` and edges. */
class FleetMap {
  constructor(root, axis, names, onMark) {
    Object.assign(this, { plot: find(".plot", root), axis, names, onMark });
    const [start, end] = axis.extent;
    const pad = (end - start) / 100 || 1;
    this.view = this.extent = [start - pad, end + pad];
    this.unzoom = find("#unzoom", root);
    this.unzoom.onclick = () => this.zoom(this.extent);
    keepDrawn(this.plot, () => this.marks && this.draw());
  }

  /** `stressed` tells the marks that stand out, and `current` is the series that is open. */
  show(marks, stressed, current) {
    Object.assign(this, { marks, stressed, current });
    this.draw();
  }

  zoom(view, rows) {
    Object.assign(this, { view, rows });
    this.unzoom.hidden = view === this.extent && !rows;
    this.draw();
  }

  draw() {
    const ranks = [...new Set(this.marks.map((mark) => mark.series))].sort((a, b) => a - b);
    if (ranks.length !== this.count) this.rows = undefined;
    this.count = ranks.length;
    const rowOf = new Map(ranks.map((rank, row) => [rank, row]));
    const margin = { l: Math.min(120, this.plot.clientWidth / 4), r: 10, t: 4, b: 58 };
    const height = MAP_HEIGHT - margin.t - margin.b;
    const pixels = this.plot.clientWidth - margin.l - margin.r;
    const pad = Math.max(0.5, ranks.length / 60);
    const rows = this.rows ?? [Math.max(ranks.length, 6) - 1 + pad, -pad];
    const rowHeight = height / (rows[0] - rows[1]);
    const every = Math.ceil(18 / rowHeight);
    const labelled = [...ranks.keys()].filter((row) => row % every === 0);

    const traces = [false, true].flatMap((stressed) =>
      DIRECTIONS.flatMap((direction, code) => {
        const own = this.marks.filter((m) => m.direction === code && this.stressed(m) === stressed);
        const some = own.length ? this.traces(own, direction, rowOf, rowHeight, pixels) : [];
        return some.map((trace) => ({ ...trace, opacity: stressed ? 1 : 0.25 }));
      }),
    );
    const row = rowOf.get(this.current);
    const reach = Math.max(0.5, 3 / rowHeight);
    const stripe = { type: "rect", xref: "paper", x0: 0, x1: 1, y0: row - reach, y1: row + reach };
    const layout = plotLayout(this.plot, {
      height: MAP_HEIGHT,
      margin,
      hovermode: "closest",
      xaxis: { ...timeAxis(this.axis, this.view, pixels), showgrid: true },
      yaxis: plotAxis({
        range: rows,
        showgrid: false,
        tickvals: labelled,
        ticktext: labelled.map((row) => plain(fitted(this.names[ranks[row]], margin.l - 8))),
        ticklabelstandoff: 4,
      }),
      shapes: row >= 0 ? [{ ...stripe, fillcolor: colour("truth"), line: { width: 0 } }] : [],
    });
    const fresh = !this.plot.on;
    Plotly.react(this.plot, traces, layout, PLOT_CONFIG);
    if (fresh) this.listen();
  }

  /** One line for all marks, since Plotly slows down with many shapes, and signs if they fit. */
  traces(marks, direction, rowOf, rowHeight, pixels) {
    const pixel = (this.view[1] - this.view[0]) / pixels;
    const points = marks.flatMap((mark) => {
      const pad = Math.max(4 * pixel - (mark.end - mark.start), 0) / 2;
      const [from, to] = [mark.start - pad, mark.end + pad];
      // Only points answer the pointer, so a long mark needs some along its way.
      const steps = Math.min(Math.ceil((to - from) / pixel / 24), 30);
      const along = Array.from({ length: steps + 1 }, (_, i) => from + ((to - from) * i) / steps);
      return [...along.map((x) => ({ x, mark })), {}];
    });
    const color = colour(direction.colour);
    const line = {
      mode: "lines",
      x: points.map(({ x, mark }) => (mark ? toPlot(this.axis, x) : null)),
      y: points.map(({ mark }) => (mark ? rowOf.get(mark.series) : null)),
      customdata: points.map(({ mark }) => mark?.place),
      text: points.map(({ mark }) => mark && plain(this.names[mark.series])),
      hovertemplate: `%{text}: ${direction.name}<extra></extra>`,
      line: { color, width: Math.max(3, Math.min(6, rowHeight * 0.8)) },
    };
    const signs = {
      mode: "markers",
      x: marks.map((mark) => toPlot(this.axis, (mark.start + mark.end) / 2)),
      y: marks.map((mark) => rowOf.get(mark.series)),
      marker: { color, symbol: direction.symbol, size: 13 },
      hoverinfo: "skip",
    };
    return rowHeight >= 10 && marks.length <= 500 ? [line, signs] : [line];
  }

  listen() {
    this.plot.on("plotly_click", ({ points }) => this.onMark(points[0].customdata));
    this.plot.on("plotly_doubleclick", () => this.zoom(this.extent));
    this.plot.on("plotly_relayout", (change) => {
      const view = draggedView(this.axis, change);
      const rows = "yaxis.range[0]" in change && [0, 1].map((i) => change[`yaxis.range[${i}]`]);
      if (view || rows) this.zoom(view ?? this.view, rows || this.rows);
    });
  }
}
