import itertools
import os

import pytest

from oddspan.core.errors import InputError, OddspanError
from oddspan.workers import map_items


def test_values_come_in_order_from_other_processes_and_items_are_taken_lazily():
    items = itertools.count()
    values = map_items(lambda item: (item**2, os.getpid()), items, workers=2)
    squares, processes = zip(*itertools.islice(values, 20), strict=True)
    values.close()
    assert squares == tuple(item**2 for item in range(20))
    assert os.getpid() not in processes
    assert next(items) < 30


def test_one_worker_is_this_process():
    assert list(map_items(lambda item: os.getpid(), [0])) == [os.getpid()]


def test_errors_come_back():
    def refuse(item):
        raise InputError("No good.")

    with pytest.raises(InputError, match=r"^No good\.$"):
        list(map_items(refuse, [0], workers=2))
    with pytest.raises(OddspanError, match="exited with status 3"):
        list(map_items(lambda item: os._exit(3), [0], workers=2))
