"""Guard the default detector: run it on the demo suite, and compare with the committed baseline.

    python benchmarks/guard.py            exits with 1 on a regression beyond noise
    python benchmarks/guard.py --renew    accepts the present results as the baseline

Runtime is not judged, since the baseline comes from another machine.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import oddspan

BASELINE = Path(__file__).with_name("demo_baseline.csv")
COLUMNS = [
    *("dataset", "pipeline", "signal", "iteration", "status", "elapsed", "tp", "fp", "fn"),
    *("normal_flagged", "weighted_tp", "weighted_fp", "weighted_fn", "weighted_tn"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true")
    renew = parser.parse_args().renew
    with tempfile.TemporaryDirectory() as folder:
        run = oddspan.benchmark("demo", detectors=["auto"], out=folder)
        if renew:
            run.results[COLUMNS].round(5).to_csv(BASELINE, index=False)
        compare = ["-m", "oddspan", "compare", BASELINE, folder, "--ignore-runtime"]
        return subprocess.call([sys.executable, *compare])


if __name__ == "__main__":
    sys.exit(main())
