"""The base of detectors, threshold rules and explainers: typed settings and plain state."""

import functools
import inspect
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self, TypeAlias

from annotated_types import Ge, Gt, Le

from oddspan.core.errors import InputError, unknown_name

PositiveInt: TypeAlias = Annotated[int, Ge(1)]
NonNegativeInt: TypeAlias = Annotated[int, Ge(0)]
PositiveFloat: TypeAlias = Annotated[float, Gt(0)]
NonNegativeFloat: TypeAlias = Annotated[float, Ge(0)]
Share: TypeAlias = Annotated[float, Ge(0), Le(1)]

State: TypeAlias = dict[str, Any]
"""NumPy arrays and JSON values, nested in any lists and dicts."""


class DamagedStateError(InputError):
    """A saved state is not one that any fit leaves. The message says what is wrong with it."""


class Component:
    """Settings are annotated class attributes with defaults; keywords override them.

    What a component learns goes in attributes whose names end in an underscore. Those are its
    state, and must be arrays or JSON values unless ``state`` and ``restore`` are overridden.
    Annotating them in the class declares them: a saved state that lacks one is refused.
    """

    state_version: ClassVar[int] = 1
    """Raised when the state changes its fields or meaning, so that older files are not misread."""

    def __init__(self, **settings: Any) -> None:
        types = self.setting_types()
        for name, value in settings.items():
            if name not in types:
                raise unknown_name("setting", name, types)
            setattr(self, name, _validated(name, types[name], value))

    @classmethod
    @functools.cache
    def setting_types(cls) -> dict[str, Any]:
        """The annotation of each setting."""
        return {
            name: hint
            for name, hint in typing.get_type_hints(cls, include_extras=True).items()
            if name == name.strip("_") and typing.get_origin(hint) is not ClassVar
        }

    @classmethod
    def state_fields(cls) -> set[str]:
        """The state that the class declares."""
        names = (name for base in cls.__mro__ for name in inspect.get_annotations(base))
        return {name for name in names if name.endswith("_") and not name.startswith("_")}

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each setting, defaults included."""
        return {name: getattr(self, name) for name in self.setting_types()}

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """A new, unfitted component with these settings changed. With no changes, this one."""
        return type(self)(**self.settings | dict(changes)) if changes else self

    def state(self) -> State:
        """What was learned, as arrays and JSON values."""
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_")
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take back what ``state`` gave."""
        vars(self).update({name: value for name, value in state.items() if name.endswith("_")})

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"


def _validated(name: str, hint: Any, value: Any) -> Any:
    # Imported here because it costs a tenth of a second, and defaults need no checking.
    from pydantic import ValidationError

    try:
        return _adapter(hint).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "it should")
        raise InputError(f"The setting {name} cannot be {value!r}: {reason}.") from None


@functools.cache
def _adapter(hint: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))
