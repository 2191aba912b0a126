// Turns the broker's counters into the last hour of figures.

const SPAN_MS = 3_600_000;
const SHORTEST_STEP_MS = 500;
const COUNTERS = ["messages_in", "messages_out", "bytes_in", "bytes_out"];

function now() {
  return Math.round(performance.timeOrigin + performance.now());
}

export class Samples {
  /**
   * The counters among the figures are per second.
   * @type {{time: number, figures: Stats}[]}
   */
  #samples = [];
  /** @type {{time: number, stats: Stats} | undefined} */
  #previous;

  get isEmpty() {
    return this.#previous === undefined;
  }

  /** @param {{age_ms: number, stats: Stats}[]} past What the broker recorded, oldest first. */
  addPast(past) {
    const time = now();
    for (const { age_ms, stats } of past) this.add(stats, time - age_ms);
  }

  /** @param {Stats} stats */
  add(stats, time = now()) {
    const previous = this.#previous;
    if (previous && time - previous.time < SHORTEST_STEP_MS) return;

    const figures = { ...stats };
    for (const name of COUNTERS) figures[name] = Number.NaN;
    if (previous) {
      const seconds = (time - previous.time) / 1000;
      // The uptime is whole seconds, and answers take varying times.
      const restarted =
        stats.uptime_seconds < previous.stats.uptime_seconds + seconds - 3 ||
        COUNTERS.some((name) => stats[name] < previous.stats[name]);
      if (restarted) this.#samples.push({ time: previous.time + 1, figures: {} });
      else
        for (const name of COUNTERS) figures[name] = (stats[name] - previous.stats[name]) / seconds;
    }
    this.#previous = { time, stats };
    this.#samples = this.#samples.filter((sample) => sample.time > time - SPAN_MS);
    this.#samples.push({ time, figures });
  }

  /** @param {string} name */
  latest(name) {
    return this.#samples.at(-1)?.figures[name] ?? Number.NaN;
  }

  /** @param {...string} names */
  rows(...names) {
    return this.#samples.map(({ time, figures }) => [
      time,
      ...names.map((name) => figures[name] ?? Number.NaN),
    ]);
  }
}
