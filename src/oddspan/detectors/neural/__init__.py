"""The networks of OrionBench and Exathlon, on PyTorch."""

from oddspan.core.errors import require_extra

require_extra("neural", "torch")
