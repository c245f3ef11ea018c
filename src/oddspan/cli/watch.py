"""``oddspan watch``"""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from oddspan.cli.options import (
    DetectorName,
    SavedModel,
    Settings,
    Training,
    parse_settings,
    with_read_options,
)
from oddspan.cli.output import print_notes
from oddspan.core.errors import InputError, counted
from oddspan.core.files import check_outputs
from oddspan.io import ReadOptions


@with_read_options
def watch(
    read: ReadOptions,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or JSON Lines, or - for standard input.")
    ] = Path("-"),
    train: Training = None,
    model: SavedModel = None,
    detector: DetectorName = None,
    settings: Settings = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the state here, and resume from it.")
    ] = None,
    follow: Annotated[bool, typer.Option(help="At the file's end, wait for more rows.")] = True,
) -> None:
    """Follow a live signal, and print a JSON line when an event opens and when it closes.

    \b
    Examples:
      collect-metrics | oddspan watch
      oddspan watch metrics.csv --train last_week.csv --state watch.state
      oddspan watch metrics.jsonl --model live.model --no-follow
    """
    from oddspan.api.stream import stream
    from oddspan.cli.models import saved_model
    from oddspan.io.streams.tail import file_blocks, pipe_blocks
    from oddspan.pipeline.stream import Stream
    from oddspan.pipeline.watch import Watch

    check_outputs([state], [file, model, *(train or [])])
    with ExitStack() as held:
        if state:
            held.enter_context(_locked(state))
        if state and state.exists():
            live = saved_model(state, detector, None, None)
            if not isinstance(live, Stream):
                raise InputError(f"{state} is a model, not the state of a watch. Use --model.")
            print_notes([f"Resuming from {state}, after {counted(live.rows_seen, 'row')}."])
        elif model:
            live = stream(model=saved_model(model, detector, train, settings))
        else:
            chosen = parse_settings(settings) | vars(read)
            live = stream(train, detector=detector or "auto_causal", **chosen)

        print_notes(live.model.notes)
        watcher = Watch(live, read, state, lambda lines: print(lines, flush=True))
        if file == Path("-"):
            blocks = pipe_blocks(sys.stdin.fileno())
        elif file.is_fifo() or not (follow or state):
            blocks = pipe_blocks(held.enter_context(file.open("rb")).fileno())
        else:
            blocks = file_blocks(file, watcher.position, follow, lambda note: print_notes([note]))
        for block in chain(filter(None, blocks), [b""]):
            with _finishing_first():
                print_notes(watcher.take(block))


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        with FileLock(f"{state}.lock", blocking=False):
            yield
    except Timeout:
        raise InputError(f"Another watch is using {state}.") from None


@contextmanager
def _finishing_first() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM, so that rows already taken from a pipe are not lost."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, before, strict=True):
            signal.signal(stop, handler)
    if caught:
        signal.raise_signal(caught[0])
