// Chooses the round values at which a chart's axes are labelled.

const PIXELS_PER_VALUE = 28;
const PIXELS_PER_TIME = 85;

/**
 * Whole numbers from 0, in steps of 1, 2 or 5 times a power of ten, or else of a power of two.
 * @param {number} top
 * @param {number} pixels
 * @param {boolean} isBinary
 */
export function valueTicks(top, pixels, isBinary) {
  const least = Math.max(1, (top * PIXELS_PER_VALUE) / pixels);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = isBinary
    ? 2 ** Math.ceil(Math.log2(least))
    : decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
}

/**
 * Round times, as many as fit, and none so near the end that its label would be cut off.
 * @param {number} start
 * @param {number} end
 * @param {number} pixels
 */
export function timeTicks(start, end, pixels) {
  const msPerPixel = (end - start) / pixels;
  const least = PIXELS_PER_TIME * msPerPixel;
  const step =
    [5e3, 10e3, 15e3, 30e3, 60e3, 120e3, 300e3, 600e3, 900e3].find((ms) => ms >= least) ?? 1800e3;
  const ticks = [];
  for (let time = Math.ceil(start / step) * step; time < end - 30 * msPerPixel; time += step) {
    ticks.push(time);
  }
  return ticks;
}
