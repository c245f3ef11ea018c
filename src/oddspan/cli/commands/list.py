"""``oddspan list``"""

import inspect
import textwrap
from typing import Annotated, Any

import typer

from oddspan.core.errors import unknown_name
from oddspan.core.registry import Registry


def list_names(
    name: Annotated[str | None, typer.Argument(help="Describe this method's settings.")] = None,
) -> None:
    """List the detectors, threshold rules, explainers, suites and metrics.

    \b
    Examples:
      oddspan list
      oddspan list aer
    """
    from oddspan.bench.planning.suites import SUITES
    from oddspan.detectors import DETECTORS
    from oddspan.explainers import EXPLAINERS
    from oddspan.metrics import own
    from oddspan.metrics.catalog import NAMES
    from oddspan.thresholds import THRESHOLDS

    registries: list[Registry[Any]] = [DETECTORS, THRESHOLDS, EXPLAINERS]
    if name is not None:
        holders = [registry for registry in registries if name in registry]
        if not holders and ":" not in name:
            raise unknown_name("method", name, {n for each in registries for n in each.names()})
        print("\n\n".join(_described(registry, name) for registry in holders or [DETECTORS]))
        return

    sections = {f"{registry.kind.capitalize()}s": registry.names() for registry in registries}
    for extra in ("neural", "pretrained"):
        names = [name for name, place in DETECTORS.builtin.items() if f".{extra}." in place]
        sections[f"Detectors that need the {extra} extra"] = names
    metrics = [*NAMES, *own.installed()]
    for title, names in (sections | {"Suites": list(SUITES), "Metrics": metrics}).items():
        lines = textwrap.wrap(" ".join(names), 78, break_long_words=False, break_on_hyphens=False)
        print(f"{title}:", *lines, sep="\n  ")


def _described(registry: Registry[Any], name: str) -> str:
    method = registry.get(name)
    defaults = [f"  {key} = {getattr(method, key)!r}" for key in method.setting_types()]
    return "\n".join([f"{name} ({registry.kind}): {inspect.getdoc(method)}", *defaults])
