"""Sets of options that reach a command as one parameter."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def gathered(
    command: Command, name: str, flags: Mapping[str, Any], gather: Callable[..., Any]
) -> Command:
    """Give a command the options ``flags``. It gets what ``gather`` makes of them as ``name``."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        value = gather(**{flag: arguments.pop(flag) for flag in flags})
        command(**arguments, **{name: value})

    own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
    added = [
        inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for flag, hint in flags.items()
    ]
    # Typer builds the options from these two.
    vars(run)["__signature__"] = inspect.Signature(own + added)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run
