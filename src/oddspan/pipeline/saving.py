"""Use ``Model.state`` and ``Model.restored``."""

from oddspan.pipeline.model import Model

model_state = Model.state
restored_model = Model.restored
