"""Series that a person judges at a glance, drawn afresh for each seed, and a judge of events.

Each recipe draws its own sizes, steps and noise, so a kind is tested and not one case of it.
"""

from made_up_situations import everyday, machines, services, timing
from made_up_situations.ingredients import cpu, traffic
from made_up_situations.judge import RECIPES, Situation

__all__ = ["RECIPES", "Situation", "cpu", "everyday", "machines", "services", "timing", "traffic"]
