import os

import pytest
from matplotlib.figure import Figure

from oddspan.core.errors import InputError
from oddspan.core.files import MARK, SEAL, check_outputs, replacing, write_sealed, writing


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


def overwrite(path):
    with writing(path) as partial:
        partial.write_text("new")


def is_spared(path):
    before = path.read_bytes()
    try:
        overwrite(path)
    except InputError:
        return path.read_bytes() == before
    return False


@pytest.mark.parametrize("suffix", [".csv", ".html", ".tex", ".md", ".png", ".dat", ""])
def test_a_users_file_is_spared_whatever_its_name(tmp_path, suffix):
    path = tmp_path / f"mine{suffix}"
    for text in (
        "time,value\n1,2\n",
        "time,score,flag\n1,0.5,0\n",
        "time,score,flag,comment\n1,0.5,False,seen\n",
        "<!doctype html>\n<html><title>Notes on oddspan</title>",
        f"This was {MARK}.",
    ):
        path.write_text(text)
        assert is_spared(path)
        with pytest.raises(InputError, match="oddspan did not write it"):
            check_outputs([path], [])
    path.write_text("")
    assert not is_spared(path)


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_a_picture_is_known_by_its_creator(tmp_path, suffix):
    (figure := Figure((1, 1))).savefig(path := tmp_path / f"plot{suffix}")
    assert is_spared(path)
    figure.savefig(path, metadata={"Creator": MARK})
    assert not is_spared(path)


def test_a_sealed_text_is_replaced_until_someone_edits_it(tmp_path):
    path = tmp_path / "table.tex"
    for row in ("1 & 2", "3 & 4"):
        write_sealed(f"{row}\n% {SEAL}\n", path)
    written = path.read_bytes()
    assert written.startswith(b"3 & 4\n% Written by oddspan")
    for edited in (written.replace(b"4", b"5", 1), b"Intro\n" + written, written + b"More\n"):
        path.write_bytes(edited)
        assert is_spared(path)
    path.write_bytes(written.replace(b"\n", b"\r\n"))
    assert not is_spared(path)


@pytest.mark.parametrize("channels", [0, 1, 3000])
def test_scores_are_known_with_the_bands_of_any_number_of_channels(tmp_path, channels):
    names = [f'"a, {n} {edge}"' for n in range(channels) for edge in ("expected", "lower", "upper")]
    lines = ["host", "time", "score", "flag", *names], ["a", "1", "0.5", "False", *"0" * len(names)]
    (path := tmp_path / "scores.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    assert not is_spared(path)
