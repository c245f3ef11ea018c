"""Every name that a released manual shows still resolves."""

import inspect
import pkgutil
import tomllib
from pathlib import Path

import pytest

from oddspan.core.errors import MissingExtraError

NAMES = tomllib.loads(Path(__file__).with_name("released_names.toml").read_text())
COMPONENTS = ("detectors", "thresholds", "explainers", "datasets")


@pytest.mark.parametrize(("path", "members"), NAMES["objects"].items(), ids=NAMES["objects"])
def test_an_object_keeps_its_members_or_parameters(path, members):
    found = pkgutil.resolve_name(path)
    if inspect.isfunction(found):
        present = inspect.signature(found).parameters
    else:
        present = [*dir(found), *getattr(found, "__dataclass_fields__", ())]
    assert set(members.split()) <= set(present)


@pytest.mark.parametrize(("name", "options"), NAMES["commands"].items(), ids=NAMES["commands"])
def test_a_command_keeps_its_options(command, name, options):
    shown = command(*name.split(), "--help")
    assert shown.status == 0
    assert set(options.split()) <= set(shown.out.replace(",", " ").split())


@pytest.mark.parametrize(("kind", "name"), [(k, name) for k in COMPONENTS for name in NAMES[k]])
def test_a_component_keeps_its_settings(kind, name):
    try:
        component = pkgutil.resolve_name(f"oddspan.{kind}:{kind.upper()}").get(name)
    except MissingExtraError as error:
        pytest.skip(str(error))
    assert set(NAMES[kind][name].split()) <= set(component.setting_types())


def test_the_suites_and_metrics_are_still_listed(command):
    assert set(" ".join(NAMES["listed"].values()).split()) <= set(command("list").out.split())
