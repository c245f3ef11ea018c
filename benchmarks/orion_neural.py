"""Time the neural detectors beside Orion 0.7.1's pipelines, in CPU seconds on one thread.

    python benchmarks/orion_neural.py PEER/bin/python [--pipelines aer vae] [--signals short]

orion_classical.py says how to install PEER. NAB must be in the data folder.

Both sides fit and detect with the same network and epochs, in a fresh process, after their
imports. With few epochs, Orion's fixed costs (building graphs, bucketing) flatter us. So the last
epoch is timed too, and the table also gives the total projected to the published epochs.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from side_by_side import run_in, serve

PIPELINES = ["aer", "lstm_dynamic_threshold", "lstm_autoencoder", "dense_autoencoder", "vae"]
PIPELINES += ["lnn", "tadgan", "anomaly_transformer"]
SIGNALS = {
    "short": ("realAdExchange", "exchange-2_cpc_results", 3600),
    "long": ("realTweets", "Twitter_volume_AAPL", 600),
}
PUBLISHED_EPOCHS = dict.fromkeys(PIPELINES, 35) | {"anomaly_transformer": 5}
TENSORFLOW_ON_ONE_THREAD = {
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


def clock_calls(owner: type, method: str) -> list[float]:
    """The list that collects the time of each call to a method."""
    original, times = getattr(owner, method), []

    def clocked(*arguments, **keywords):
        times.append(time.process_time())
        return original(*arguments, **keywords)

    setattr(owner, method, clocked)
    return times


def prepare_orion(pipeline: str, step: int, epochs: int):
    """The work to time, and the list that will hold the end of each epoch."""
    import tensorflow as tf
    from mlblocks.discovery import load_pipeline
    from orion import Orion

    if pipeline == "tadgan":
        from orion.primitives.tadgan import TadGAN

        # The variant that Orion's benchmark runs, and the faster one: no recurrent dropout.
        pipeline, ends = "tadgan_without_dropout_gpu", clock_calls(TadGAN, "_format_losses")
    elif pipeline == "anomaly_transformer":
        from orion.primitives.anomaly_transformer import AnomalyTransformer as Model

        ends = clock_calls(Model, "_adjust_learning_rate")
        Model._adjust_learning_rate = staticmethod(Model._adjust_learning_rate)
    else:
        ends = clock_calls(tf.keras.callbacks.CallbackList, "on_epoch_end")
    definition = load_pipeline(pipeline)
    for settings in definition["init_params"].values():
        for name, value in {"interval": step, "epochs": epochs}.items():
            if name in settings:
                settings[name] = value
    return lambda frame: Orion(definition).fit_detect(frame), ends


def prepare_ours(pipeline: str, step: int, epochs: int):
    """The work to time, and the list that will hold the end of each epoch."""
    import oddspan
    from oddspan.detectors import DETECTORS
    from oddspan.detectors.neural.training import Network

    detect, detector = oddspan.detect, DETECTORS.get(pipeline)
    settings = {"step": step, "fill": "mean", "epochs": epochs}
    return lambda frame: detect(frame, detector=detector, **settings), clock_calls(Network, "eval")


def seconds(side: str, pipeline: str, step: int, epochs: int, file: str) -> list[float]:
    """The cost of imports, of fit plus detect, of the last epoch, and of the projected whole."""
    frame = pd.read_csv(file)
    run, epoch_ends = {"orion": prepare_orion, "ours": prepare_ours}[side](pipeline, step, epochs)
    imports = time.process_time()
    run(frame)
    total, epoch = time.process_time() - imports, epoch_ends[-1] - epoch_ends[-2]
    return [imports, total, epoch, total + (PUBLISHED_EPOCHS[pipeline] - epochs) * epoch]


def compare(peer: str, *job) -> list[str]:
    """Run both sides at once, so that they meet the same load."""
    with ThreadPoolExecutor() as pool:
        orion = pool.submit(run_in, peer, seconds, "orion", *job)
        ours = pool.submit(run_in, sys.executable, seconds, "ours", *job)
    pairs = zip(orion.result(), ours.result(), strict=True)
    return [f"{slow:.3g} / {fast:.3g} = {slow / fast:.1f}x" for slow, fast in pairs]


def main() -> None:
    from oddspan import datasets

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", help="the Python that has Orion")
    parser.add_argument("--pipelines", nargs="+", choices=PIPELINES, default=PIPELINES)
    parser.add_argument("--signals", nargs="+", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--epochs", type=int, choices=range(2, 11), default=2)
    options = parser.parse_args()

    print("| Pipeline | Signal | Imports | Fit and detect | One epoch | Projected to all epochs |")
    print("|---|---|---|---|---|---|")
    for length in options.signals:
        dataset, name, step = SIGNALS[length]
        (source,) = (found for found in datasets.find(dataset).sources() if found.name == name)
        series = source.load().test
        with tempfile.TemporaryDirectory() as folder:
            file = f"{folder}/signal.csv"
            frame = pd.DataFrame({"timestamp": series.times, "value": series.values[:, 0]})
            frame.to_csv(file, index=False)
            for pipeline in options.pipelines:
                cells = compare(options.peer, pipeline, step, options.epochs, file)
                print(f"| `{pipeline}` | {length} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    os.environ |= TENSORFLOW_ON_ONE_THREAD
    serve(globals())
