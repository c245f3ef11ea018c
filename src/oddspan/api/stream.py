"""Starting a stream."""

import copy
import os
from typing import Any

from oddspan.api.detect import load, read_training, take_read_options
from oddspan.core.errors import InputError, listed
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

    ``model`` is a causal model, or the path of a saved model or stream.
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
        live = copy.deepcopy(source) if isinstance(source, Stream) else Stream(source)
    live.read = read
    return live
