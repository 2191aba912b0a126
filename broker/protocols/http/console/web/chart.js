// A live line chart in SVG. Its colours come from the style sheet, so it follows the theme.

import { element, setText, shape } from "./dom.js";
import { clock, size } from "./format.js";
import { timeTicks, valueTicks } from "./ticks.js";
import { card } from "./widgets.js";

const SHORTEST_SPAN_MS = 30_000;
/** Pixels around the lines, for the labels. */
const MARGIN = { left: 58, right: 5, bottom: 20 };

/** @typedef {{x: number, y: number}} Point Its y is NaN where there is no value. */

export class Chart {
  #drawing = shape("svg");
  #plot = element("div", { class: "plot", "aria-hidden": "true" }, this.#drawing);
  #resizes = new ResizeObserver(() => this.#render());
  #keys;
  #names;
  #format;
  /** @type {number[][]} */
  #rows = [];
  /**
   * Pixels from the left, while the pointer is over the chart.
   * @type {number | undefined}
   */
  #pointer;

  /**
   * @param {string} title
   * @param {string[]} names Of one or two series.
   * @param {(value: number) => string} format
   */
  constructor(title, names, format) {
    this.#names = names;
    this.#format = format;
    this.#keys = names.map((name) => element("li", {}, name));
    this.element = card(title, [element("ul", { class: "legend" }, ...this.#keys)], this.#plot);
    this.#resizes.observe(this.#plot);
    this.#plot.addEventListener("pointermove", (event) => this.#pointAt(event.offsetX));
    this.#plot.addEventListener("pointerleave", () => this.#pointAt(undefined));
  }

  /** @param {number[][]} rows Each a time and a value per series. NaN breaks the line. */
  draw(rows) {
    this.#rows = rows;
    this.#render();
  }

  close() {
    this.#resizes.disconnect();
  }

  /** @param {number | undefined} x */
  #pointAt(x) {
    this.#pointer = x;
    this.#render();
  }

  #render() {
    const rows = this.#rows;
    const width = this.#plot.clientWidth - MARGIN.left - MARGIN.right;
    const height = this.#plot.clientHeight - MARGIN.bottom;
    if (rows.length === 0 || width <= 0 || height <= 0) return;

    const end = rows[rows.length - 1][0];
    const start = Math.min(rows[0][0], end - SHORTEST_SPAN_MS);
    const top = 1.15 * Math.max(4, ...rows.flatMap((row) => row.slice(1)).filter(Number.isFinite));
    const xOf = (/** @type {number} */ ms) => MARGIN.left + (width * (ms - start)) / (end - start);
    const yOf = (/** @type {number} */ value) => height * (1 - value / top);

    const xs = rows.map(([time]) => xOf(time));
    const pointed = this.#pointer === undefined ? -1 : nearest(xs, this.#pointer);
    const values = valueTicks(top, height, this.#format === size);
    const rules = values.map((value) => `M${MARGIN.left},${Math.round(yOf(value)) + 0.5}h${width}`);
    this.#drawing.replaceChildren(
      shape("path", { class: "grid", d: `M${MARGIN.left - 0.5},0v${height}${rules.join("")}` }),
      ...values.map((value) =>
        shape("text", { class: "value", x: MARGIN.left - 8, y: yOf(value) }, this.#format(value)),
      ),
      ...timeTicks(start, end, width).map((time) =>
        shape("text", { class: "time", x: xOf(time), y: height + 16 }, clock(time)),
      ),
      ...this.#names.map((_, index) => {
        const points = rows.map((row, at) => ({ x: xs[at], y: yOf(row[index + 1]) }));
        return series(points, height, points[pointed]);
      }),
    );
    this.#showValues(rows[pointed] ?? rows[rows.length - 1]);
  }

  /** @param {number[]} row */
  #showValues(row) {
    this.#keys.forEach((key, index) => {
      const value = row[index + 1];
      setText(key, `${this.#names[index]} ${Number.isNaN(value) ? "–" : this.#format(value)}`);
    });
  }
}

/**
 * The index of the number that is nearest to `target`.
 * @param {number[]} numbers
 * @param {number} target
 */
function nearest(numbers, target) {
  const distances = numbers.map((number) => Math.abs(number - target));
  return distances.indexOf(Math.min(...distances));
}

/**
 * A line, the area under it, and a dot on the marked point.
 * @param {Point[]} points
 * @param {number} baseline
 * @param {Point | undefined} marked
 */
function series(points, baseline, marked) {
  /** @type {Point[][]} */
  const runs = [[]];
  for (const point of points) {
    if (Number.isNaN(point.y)) runs.push([]);
    else runs[runs.length - 1].push(point);
  }
  let line = "";
  let area = "";
  for (const run of runs.filter((each) => each.length > 0)) {
    // The last step has no length, and makes a lone point show.
    const path = `M${run.map(({ x, y }) => `${x.toFixed(1)},${y.toFixed(1)}`).join("L")}h0`;
    line += path;
    area += `${path}V${baseline}H${run[0].x.toFixed(1)}Z`;
  }
  const group = shape(
    "g",
    { class: "series" },
    shape("path", { class: "area", d: area }),
    shape("path", { class: "line", d: line }),
  );
  if (marked && !Number.isNaN(marked.y)) {
    group.append(shape("circle", { cx: marked.x, cy: marked.y, r: 4 }));
  }
  return group;
}
