"""A table as Markdown, CSV or LaTeX. Names stay text in each, and the caveats travel along."""

import re
from io import StringIO

from oddspan.core.files import SEAL
from oddspan.core.text import clipped
from oddspan.io import write_csv
from oddspan.report.labels import label
from oddspan.report.tables import Table

_NOTE_LENGTH = 1000
# An underscore inside a word has no meaning in Markdown.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_BACKSLASHED = r"\\\g<0>"
_LATEX_MARKS = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "…": r"\ldots{}"}
)


def to_markdown(table: Table, sealed: bool = False) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(_MARKDOWN_MARKS.sub(_BACKSLASHED, cell) for cell in cells)} |"

    sides = [":--" if table.is_text(key) else "--:" for key in table.keys]
    rows = [[label(key) for key in table.keys], sides, *table.cells()]
    notes = _MARKDOWN_MARKS.sub(_BACKSLASHED, _notes(table))
    return "\n".join([*map(line, rows), "", notes, *[f"<!-- {SEAL} -->"] * sealed, ""])


def to_latex(table: Table, sealed: bool = False) -> str:
    """A ``table`` environment, as wide as the text, for the packages booktabs and graphicx."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX_MARKS) for cell in cells) + r" \\"

    caption = f"{table.title}. {_notes(table)}".translate(_LATEX_MARKS)
    sides = "".join("l" if table.is_text(key) else "r" for key in table.keys)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [r"\resizebox{\linewidth}{!}{%", rf"\begin{{tabular}}{{{sides}}}", r"\toprule"]
    lines += [line([label(key) for key in table.keys]), r"\midrule", *map(line, table.cells())]
    return "\n".join(
        [*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}", *[f"% {SEAL}"] * sealed, ""]
    )


def to_csv(table: Table, sealed: bool = False) -> str:
    """Unrounded figures. The last column holds the notes, in its first row."""
    text = StringIO()
    write_csv(
        table.frame.assign(notes=[_notes(table) + f" {SEAL}" * sealed, *[""] * (len(table) - 1)]),
        text,
    )
    return text.getvalue()


WRITERS = {"markdown": to_markdown, "csv": to_csv, "latex": to_latex}


def _notes(table: Table) -> str:
    return " ".join(clipped(note, _NOTE_LENGTH) for note in table.notes)
