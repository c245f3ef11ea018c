"""What a reader of a run's tables must know about how its results were made."""

from collections import defaultdict
from collections.abc import Iterator

from oddspan.bench.storage.reader import Reader
from oddspan.core.errors import counted, listed


def notes_of(reader: Reader, normal_only: bool) -> list[str]:
    """Sentences on all the results that the run shows, whichever session made them."""
    return [*_on_defaults(reader), *_on_choices(reader), *_on_methods(reader, normal_only)]


def _on_defaults(reader: Reader) -> Iterator[str]:
    for kind, role in ("detection", "detector"), ("explanation", "explainer"):
        if found := reader.marked(kind, "labels", "tuned_on_data"):
            pipelines, datasets, *_ = map(dict.fromkeys, zip(*found, strict=True))
            yield (
                f"These {role}s' defaults were tuned on this data, so their figures on "
                f"{listed(datasets, 20)} are no blind test: {listed(pipelines)}."
            )


def _on_choices(reader: Reader) -> Iterator[str]:
    datasets = defaultdict(list)
    for pipeline, dataset, chosen, _ in reader.marked("detection", "labels", "chosen"):
        datasets[pipeline, chosen].append(dataset)
    for (pipeline, chosen), names in datasets.items():
        yield (
            f"On {listed(names, 20)}, {pipeline} is {chosen}: the best on the tuning signals, "
            "which its figures leave out."
        )


def _on_methods(reader: Reader, normal_only: bool) -> Iterator[str]:
    notes = defaultdict(list)
    for pipeline, _, note, signals in reader.marked("detection", "figures", "note"):
        notes[pipeline].append((note, signals))
    for pipeline, own in notes.items():
        where = counted(sum(count for _, count in own), "signal")
        yield f"{pipeline} on {where}{', for example' if len(own) > 1 else ''}: {own[0][0]}"
    if normal_only and (found := reader.marked("detection", "labels", "imported")):
        names = listed(dict.fromkeys(pipeline for pipeline, *_ in found))
        yield f"Imported scores cannot be probed, so they count as self-calibrating: {names}."
