"""The stacked LSTM forecaster of Hundman et al. (2018)."""

from oddspan.detectors.neural.layers import Dropout, Lstm, dense
from oddspan.detectors.neural.shapes import Forecasting, TrainedForecaster


class LstmDynamicThreshold(TrainedForecaster):
    """Forecasts each row with two LSTMs. As in Orion, and despite its name, the rule is fixed."""

    def build(self, channels: int) -> Forecasting:
        return Forecasting(
            Lstm(channels, 80),
            Dropout(0.3),
            Lstm(80, 80, last=True),
            Dropout(0.3),
            dense(80, channels),
        )
