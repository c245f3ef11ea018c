r"""Time the classical parts beside Orion 0.7.1's, in CPU seconds on one thread.

    python benchmarks/orion_classical.py ORION/bin/python [--parts arima dtw] [--rows 5000]

Both sides first run on a small signal, so neither imports nor compilation are counted. For the two
pipelines, the time is fit plus detect, and ours includes its explanations.

Orion needs an environment of its own. It is installed without the dependencies that these
pipelines never use, and sed stops it from checking for them:

    python3.11 -m venv ORION
    ORION/bin/pip install --no-deps orion-ml==0.7.1 ml-stars==0.2.3 ncps
    ORION/bin/pip install tensorflow-cpu==2.14.1 'numpy<2' 'pandas<3' 'numba<0.60' \
      'mlblocks>=0.6.2,<0.7' 'scikit-learn<1.8' 'scipy<1.14' 'tabulate<0.9' 'pyts<0.14' \
      'xlsxwriter<1.4' tqdm 'stumpy>=1.7,<1.11' 'protobuf<4' 'statsmodels<0.15'
    ORION/bin/pip install torch 'numpy<2'   # only for anomaly_transformer
    ORION/bin/pip install 'setuptools<81'
    sed -i -E '/^Requires-Dist: (tensorflow|torch|s3fs|azure-|xgboost|ncps)/d' \
      ORION/lib/python3.11/site-packages/{orion_ml,ml_stars}-*.dist-info/METADATA
"""

import argparse
import sys

import numpy as np
import pandas as pd
from side_by_side import run_in, serve, timed

# Orion's ARIMA takes tens of milliseconds a row, so its long signal is the shortest.
ROWS = {
    "arima": (400, 1250),
    "matrixprofile": (1600, 20_000),
    "dynamic_threshold": (1600, 20_000),
    "dtw": (1600, 20_000),
}
WARM_UP_ROWS = 260


def signal(rows):
    """A noisy cycle with a burst, and a noisy estimate of the cycle."""
    noise = np.random.default_rng(0).normal(0, 0.1, size=(2, rows))
    values, estimate = np.sin(np.arange(rows) / 8) + noise
    values[rows * 3 // 4 :][:10] += 3
    frame = pd.DataFrame({"timestamp": 1_500_000_000 + 21_600 * np.arange(rows), "value": values})
    return frame, values, estimate, np.abs(values - estimate)


def orion_call(part, rows):
    from orion import Orion
    from orion.primitives.timeseries_anomalies import find_anomalies
    from orion.primitives.timeseries_errors import _dtw_error

    frame, values, estimate, errors = signal(rows)
    if part == "dtw":
        return lambda: _dtw_error(values, estimate)
    if part == "dynamic_threshold":
        settings = {"window_size_portion": 0.33, "window_step_size_portion": 0.1}
        return lambda: find_anomalies(errors, range(rows), (0, 12), min_percent=0.13, **settings)
    return lambda: Orion(part).fit_detect(frame)


def our_call(part, rows):
    from oddspan import detect
    from oddspan.detectors.errors import dtw_error
    from oddspan.thresholds.orion import OrionDynamic

    frame, values, estimate, errors = signal(rows)
    if part == "dtw":
        return lambda: dtw_error(values, estimate)
    if part == "dynamic_threshold":
        return lambda: OrionDynamic().flag(errors)
    # Orion's join is over the whole signal, under its dynamic rule, so ours must be too.
    settings = {"reach": rows, "threshold": "orion_dynamic"} if part == "matrixprofile" else {}
    return lambda: detect(frame, detector=part, step=21_600, fill="mean", **settings)


def seconds(side, part, sizes):
    call = orion_call if side == "orion" else our_call
    if part != "dynamic_threshold":
        call(part, WARM_UP_ROWS)()
    return [timed(call(part, rows))[0] for rows in sizes]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("orion", help="the Python that has Orion")
    parser.add_argument("--parts", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rows", nargs="+", type=int, help="signal lengths to use instead")
    options = parser.parse_args()

    print("| Part | Rows | Orion (s) | oddspan (s) | Ratio |")
    print("|---|---|---|---|---|")
    for part in options.parts:
        sizes = options.rows or ROWS[part]
        theirs = run_in(options.orion, seconds, "orion", part, sizes)
        ours = run_in(sys.executable, seconds, "ours", part, sizes)
        for rows, slow, fast in zip(sizes, theirs, ours, strict=True):
            print(
                f"| {part} | {rows:,} | {slow:.3g} | {fast:.2g} | {slow / fast:,.0f}x |", flush=True
            )


if __name__ == "__main__":
    serve(globals())
