// The vertical axis of a lane.

/** A range that holds the curves' points in view and the other levels. */
function rangeOf(curves, [from, to], others) {
  const levels = curves.flatMap((points) => {
    const seen = points.filter(([x]) => from <= x && x <= to);
    return (seen.length > 2 ? seen : points).map(([, y]) => y);
  });
  levels.push(...others);
  const known = levels.filter((y) => y !== null);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const constant = high - low <= Math.abs(high) * 1e-14;
  const pad = constant ? Math.abs(high) / 10 || 1 : (high - low) / 12;
  return [low - pad, high + pad];
}

/** A range that also holds a band, as far as that leaves the readings half of it. */
function widened([low, high], [lower, upper]) {
  const reach = (high - low) / 2;
  return [Math.min(low, Math.max(lower, low - reach)), Math.max(high, Math.min(upper, high + reach))];
}

/** Enough significant digits to tell a thousand levels in a range apart. */
function digitsFor([low, high]) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const levels = Math.max((size / (high - low)) * 1000, Math.min(size, 1e7));
  return Math.min(15, Math.ceil(Math.log10(levels)));
}

/** The widest round step that gives a lane two ticks or more. Plotly's own may give it one. */
function tickStep([low, high], height) {
  const wanted = Math.max(2, Math.floor(height / 70));
  const power = 10 ** Math.floor(Math.log10(high - low));
  const steps = [10, 5, 2.5, 2, 1, 0.5, 0.25, 0.2].map((factor) => factor * power);
  return steps.find((step) => Math.floor(high / step) - Math.ceil(low / step) + 1 >= wanted);
}

/** About how wide the labels of such ticks are. */
function tickPixels([low, high], step) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.ceil(Math.log10(size / step)) + (size < 1 ? Math.min(-Math.log10(size), 4) : 0);
  return 8 * (digits + 3) + 4;
}
