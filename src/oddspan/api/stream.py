"""Starting a stream."""

import copy
import os
from typing import Any

import pandas as pd

from oddspan.api.detect import load, read_training, take_read_options
from oddspan.core.errors import InputError, listed
from oddspan.core.series import Series
from oddspan.io import ReadOptions
from oddspan.pipeline.model import Model
from oddspan.pipeline.parts import DetectorChoice
from oddspan.pipeline.stream import Stream


def stream(
    train: Any = None,
    model: Model | Stream | str | os.PathLike[str] | None = None,
    detector: DetectorChoice = "auto_causal",
    **settings: Any,
) -> Stream:
    """Follow a live signal, starting from a training part, a model, or the signal's own first rows.

    ``model`` is a causal model, or the path of a saved model or stream. Given a model of ``auto``,
    which looks ahead, ``auto_causal`` learns from the training rows that the model keeps.
    """
    read = take_read_options(settings)
    if model is None:
        live = Stream(Model(detector, **settings))
        if train is not None:
            live.model.fit(read_training(train, read))
    elif train is not None:
        raise InputError("Give a training part or a model, not both.")
    elif settings:
        raise InputError(f"A model keeps the settings of its fit, so {listed(settings)} is fixed.")
    else:
        source = model if isinstance(model, Model | Stream) else load(model)
        live = copy.deepcopy(source) if isinstance(source, Stream) else Stream(_causal(source))
    if read != ReadOptions():
        live.reader.options = read
    return live


def _causal(model: Model) -> Model:
    rows = model.reference
    if model.name != "auto" or rows is None:
        return model
    sensitivity = model.parts.threshold.settings.get("sensitivity", 1.0)
    twin = Model("auto_causal", sensitivity=sensitivity, explainer=model.parts.explainer)
    twin.fit([Series(rows, model.channels, pd.RangeIndex(len(rows)))])
    twin.notes = (f"auto looks ahead, so auto_causal learned from its last {len(rows):,} rows.",)
    return twin
