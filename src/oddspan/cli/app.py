"""The ``oddspan`` command, and how its errors reach the user."""

import importlib
import importlib.util
import sys
from typing import Annotated

import typer

from oddspan.core.errors import OddspanError
from oddspan.core.version import __version__

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"oddspan {__version__}")
        raise typer.Exit


@app.callback()
def oddspan(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find anomalies in time series, explain them, and benchmark any method that does either.

    \b
    Examples:
      oddspan demo
      oddspan detect metrics.csv --report report.html
      oddspan bench orionbench --detectors auto,arima --out runs/first
    """


for _name in [
    "demo",
    "detect",
    "explain",
    "evaluate",
    "fit",
    "watch",
    "bench",
    "report",
    "compare",
    "replay",
    "list",
    "data",
]:
    if importlib.util.find_spec(f"oddspan.cli.{_name}"):
        _module = importlib.import_module(f"oddspan.cli.{_name}")
        if _name == "data":
            app.add_typer(_module.app, name="data")
        else:
            app.command(_name)(getattr(_module, _name, None) or _module.list_names)


def main() -> None:
    """Run the command. What the user can fix is one message and exit status 2."""
    try:
        app(prog_name="oddspan")
    except (OddspanError, OSError, MemoryError) as error:
        print(f"Error: {_message(error)}", file=sys.stderr)
        sys.exit(2)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or channels, for example with --columns."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
