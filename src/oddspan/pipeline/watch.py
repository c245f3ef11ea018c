"""From lines of text to lines of events, with a state file that survives a restart."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path

from oddspan.core.errors import counted
from oddspan.core.files import replacing
from oddspan.io import ReadOptions, to_json
from oddspan.io.streams.lines import LineReader
from oddspan.io.streams.tail import Position
from oddspan.pipeline.archive import read_archive, write_archive
from oddspan.pipeline.stream import Stream


class Watch:
    """Feeds blocks of lines to a stream, and sends each change of an event once.

    Lines wait in a file beside the state from before the state is saved until they are sent. A
    restart sends them only if the state that produced them was saved.
    """

    def __init__(
        self, stream: Stream, read: ReadOptions, state: Path | None, send: Callable[[str], None]
    ) -> None:
        self._stream, self._state, self._send = stream, state, send
        saved = read_archive(state).get("watch") if state and state.exists() else None
        channels = stream.model.channels
        self._read = dataclasses.replace(read, columns=channels) if channels else read
        self._reader = LineReader(self._read)
        if saved:
            is_old = "format" in saved["reader"]
            restore = LineReader.from_format_1 if is_old else LineReader.restored
            self._reader = restore(saved["reader"], self._read)
        self.position = Position(**saved["position"]) if saved else Position()
        if state and (unsent := _unsent_path(state)).exists():
            waiting = json.loads(unsent.read_text())
            if waiting["rows_seen"] == stream.rows_seen:
                send(waiting["lines"])
            unsent.unlink()

    def take(self, block: bytes) -> list[str]:
        """Process some whole lines, or none at the end. Returns what the user should know."""
        rows, notes = self._reader.read(block)
        changes = ""
        if rows is not None:
            update = self._stream.update(rows)
            notes = [*rows.notes, *notes]
            if len(late := update.times[update.skipped]):
                skipped = counted(len(late), "late or repeated row")
                notes.append(f"Skipped {skipped}, starting at {late[0]}.")
                if 2 * len(late) > len(rows) > 20 and late.nunique() < len(late) / 2:
                    notes.append("If rows are finer than their times, pass --time-column none.")
            if update.changes:
                changes = to_json(update.log, lines=True)
        self._deliver(changes)
        return notes

    def _deliver(self, changes: str) -> None:
        if self._state:
            if changes:
                with replacing(_unsent_path(self._state)) as partial:
                    waiting = {"rows_seen": self._stream.rows_seen, "lines": changes}
                    partial.write_text(json.dumps(waiting))
            watch = {"reader": self._reader.state(), "position": vars(self.position)}
            write_archive(self._stream.state() | {"watch": watch}, self._state)
        if changes:
            self._send(changes)
            if self._state:
                _unsent_path(self._state).unlink()


def _unsent_path(state: Path) -> Path:
    return state.with_name(f"{state.name}.unsent")
