"""Google's TimesFM (Das et al., 2024)."""

import math
from typing import Annotated, Any

from annotated_types import Ge
from torch import Tensor

from oddspan.detectors.pretrained.base import PretrainedForecaster, Weights


class TimesFm(PretrainedForecaster):
    """Compares each row with the median forecast of a pretrained TimesFM 2.5 model."""

    weights: Weights = "google/timesfm-2.5-200m-transformers"
    window: Annotated[int, Ge(2)] = 256

    @staticmethod
    def architecture() -> Any:
        from transformers import TimesFm2_5ModelForPrediction

        return TimesFm2_5ModelForPrediction

    def next_values(self, model: Any, contexts: Tensor) -> Tensor:
        patch = model.config.patch_length
        forecast = model(
            past_values=contexts,
            forecast_context_len=patch * math.ceil(self.window / patch),
            # This would clip a forecast at zero or not, depending on its neighbours in the batch.
            truncate_negative=False,
            # This would forecast the mirrored series too, at twice the cost.
            force_flip_invariance=False,
        )
        return forecast.mean_predictions[:, 0]
