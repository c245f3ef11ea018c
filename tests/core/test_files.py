import os

import pytest

from oddspan.core.errors import InputError
from oddspan.core.files import check_outputs, replacing


def test_an_output_cannot_replace_an_input_or_another_output(tmp_path):
    data, new = tmp_path / "data.csv", tmp_path / "new.csv"
    data.write_text("1")
    (link := tmp_path / "link.csv").hardlink_to(data)
    check_outputs([new, None], [data, None])
    for output in (data, link, tmp_path / "x" / ".." / data.name):
        with pytest.raises(InputError, match="also an input"):
            check_outputs([output], [data])
    with pytest.raises(InputError, match="another output"):
        check_outputs([new, new], [data])


def test_a_link_and_a_pipe_are_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    with replacing(link) as partial:
        partial.write_text("new")
    assert (link.is_symlink(), (tmp_path / "real").read_text()) == (True, "new")
    os.mkfifo(pipe := tmp_path / "pipe")
    with replacing(pipe) as given:
        assert given == pipe
    assert pipe.is_fifo()
