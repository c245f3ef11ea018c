"""Running one function of a benchmark script in another Python, on one thread."""

import json
import os
import subprocess
import sys
import time
import warnings

ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA")}


def timed(call, budget=0.5):
    """The best CPU seconds over the calls that fit in the budget (at least one), and the result."""
    seconds = []
    while sum(seconds) < budget:
        start = time.process_time()
        result = call()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def run_in(python, function, *arguments):
    """What a function of the running script returns in a fresh process. See ``serve``."""
    command = [python, sys.argv[0], "--call", function.__name__, json.dumps(arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def serve(script):
    """Answer ``run_in``, or else run ``main``. ``script`` is the script's globals."""
    if sys.argv[1:2] == ["--call"]:
        warnings.simplefilter("ignore")
        print("\n" + json.dumps(script[sys.argv[2]](*json.loads(sys.argv[3]))))
    else:
        script["main"]()
