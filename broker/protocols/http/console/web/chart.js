// A live line chart, drawn by dygraphs.

import { element, setText } from "./dom.js";
import { clock, size } from "./format.js";
import { card } from "./widgets.js";

const SHORTEST_SPAN_MS = 30_000;

// Its legend uses inline styles, which the content security policy forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

export class Chart {
  #plot = element("div", { class: "plot", "aria-hidden": "true" });
  #keys;
  #names;
  #format;
  /** @type {Dygraph | undefined} */
  #graph;
  /** @type {number[][]} */
  #rows = [];
  /**
   * The time under the pointer.
   * @type {number | undefined}
   */
  #pointedAt;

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
  }

  /**
   * The chart must be on the page, to have a size.
   * @param {number[][]} rows Each a time and a value per series. NaN breaks the line.
   */
  draw(rows) {
    this.#rows = rows;
    if (rows.length === 0 || !this.#plot.isConnected) return;
    const end = rows[rows.length - 1][0];
    const highest = Math.max(4, ...rows.flatMap((row) => row.slice(1)).filter(Number.isFinite));
    const changing = {
      dateWindow: [Math.min(rows[0][0], end - SHORTEST_SPAN_MS), end],
      valueRange: [0, highest * 1.15],
      colors: this.#keys.map((key) => getComputedStyle(key).color),
    };
    if (this.#graph) {
      this.#graph.resize();
      this.#graph.updateOptions({ ...changing, file: rows });
    } else {
      this.#graph = new Dygraph(this.#plot, rows, { ...this.#fixedOptions(), ...changing });
    }
    this.#showValues();
  }

  close() {
    this.#graph?.destroy();
  }

  #fixedOptions() {
    /** @param {number} [time] */
    const pointAt = (time) => {
      this.#pointedAt = time;
      this.#showValues();
    };
    return {
      labels: ["time", ...this.#names],
      fillGraph: true,
      fillAlpha: 0.12,
      strokeWidth: 2,
      gridLineColor: "rgba(128, 128, 128, 0.22)",
      gridLineWidth: 1,
      axisLineColor: "rgba(128, 128, 128, 0.22)",
      axisLabelFontSize: 11,
      interactionModel: {},
      labelsKMG2: this.#format === size, // Puts the ticks at powers of two.
      highlightCallback: (/** @type {Event} */ _, /** @type {number} */ time) => pointAt(time),
      unhighlightCallback: () => pointAt(),
      axes: {
        x: { drawGrid: false, ticker: timeTicks },
        y: { axisLabelFormatter: this.#format, axisLabelWidth: 52, pixelsPerLabel: 28 },
      },
    };
  }

  #showValues() {
    const pointed = this.#rows.find(([time]) => time === this.#pointedAt);
    const row = pointed ?? this.#rows[this.#rows.length - 1];
    this.#keys.forEach((key, index) => {
      const value = row[index + 1];
      setText(key, `${this.#names[index]} ${Number.isNaN(value) ? "–" : this.#format(value)}`);
    });
  }
}

/**
 * Round times, as many as fit, and none so near the end that its label would be pushed aside.
 * @param {number} start
 * @param {number} end
 * @param {number} pixels
 */
function timeTicks(start, end, pixels) {
  const msPerPixel = (end - start) / pixels;
  const step = [5e3, 10e3, 15e3, 30e3, 60e3, 120e3].find((ms) => ms >= 85 * msPerPixel) ?? 300e3;
  const ticks = [];
  for (let time = Math.ceil(start / step) * step; time < end - 30 * msPerPixel; time += step) {
    ticks.push({ v: time, label: clock(time) });
  }
  return ticks;
}
