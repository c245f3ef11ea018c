import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from oddspan.cli.app import app
from oddspan.core.errors import InputError
from oddspan.datasets import find
from oddspan.datasets.fetching import fetch as fetching
from oddspan.datasets.fetching import transfer
from oddspan.datasets.fetching.origins import ORIGINS
from oddspan.datasets.fetching.transfer import DownloadError

HELLO, HELLO_ID = b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"
MEMBER = "Archive/UCR_Anomaly_FullData/001_UCR_Anomaly_walk_2_3_3.txt"
REAL_MANIFEST = fetching._manifest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        if self.server.announces:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:3] if self.path in self.server.cut else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every origin points at this loopback server, and each repository holds three files."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.cut, server.announces = [], set(), True
    paths = {"": "raw/truth", "1": "raw/app1/a", "5": "raw/app5/b"}
    server.files = {f"/exathlon/{path}": HELLO for path in paths.values()}
    rows = [{"part": part, "path": path, "blob_id": HELLO_ID} for part, path in paths.items()]
    monkeypatch.setattr(fetching, "_manifest", lambda origin: rows)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, origin in ORIGINS.items():
        address = f"http://127.0.0.1:{server.server_port}/{origin.folder}"
        monkeypatch.setitem(ORIGINS, name, replace(origin, address=address))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def fetch(folder, *names, apps=()):
    said = []
    fetching.fetch(names, folder, said.append, apps)
    return "\n".join(said)


def written(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_the_command_fetches_one_application_and_shows_the_licence(tmp_path):
    arguments = ["data", "fetch", "exathlon", "--apps", "5", "--data", str(tmp_path)]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0
    assert "CC BY-NC-SA 4.0" in result.stderr
    assert written(tmp_path) == ["exathlon/raw/app5/b", "exathlon/raw/truth"]


def test_a_broken_download_leaves_nothing_and_the_next_run_goes_on(tmp_path, server):
    server.cut.add("/exathlon/raw/app1/a")
    with pytest.raises(DownloadError, match="app1/a: the connection failed"):
        fetch(tmp_path, "exathlon")
    assert written(tmp_path) == ["exathlon/raw/truth"]
    server.cut.clear()
    assert "2 new files" in fetch(tmp_path, "exathlon")
    assert server.asked.count("/exathlon/raw/truth") == 1


@pytest.mark.parametrize(("body", "message"), [(b"hullo\n", "wrong checksum"), (None, "404")])
def test_a_wrong_or_missing_file_is_not_kept(tmp_path, server, body, message):
    server.files["/exathlon/raw/truth"] = body
    with pytest.raises(DownloadError, match=message):
        fetch(tmp_path, "exathlon")
    assert written(tmp_path) == []


def test_a_changed_file_is_reported_and_kept(tmp_path):
    fetch(tmp_path, "exathlon")
    (tmp_path / "exathlon/raw/truth").write_text("my edits")
    assert "truth differs from the published file" in fetch(tmp_path, "exathlon")
    assert (tmp_path / "exathlon/raw/truth").read_text() == "my edits"


@pytest.mark.parametrize("announces", [True, False])
def test_a_download_stops_at_the_size_limit(tmp_path, server, monkeypatch, announces):
    server.announces = announces
    monkeypatch.setattr(transfer, "DOWNLOAD_LIMIT", 5)
    with pytest.raises(DownloadError, match="over the limit"):
        fetch(tmp_path, "exathlon")
    assert written(tmp_path) == []


def test_an_archive_writes_only_the_datasets_files_and_only_in_its_folder(tmp_path, server):
    outside = "../../UCR_Anomaly_FullData/002_UCR_Anomaly_run_2_3_3.txt"
    server.files["/ucr"] = zipped({MEMBER: "1 2 3 4", outside: "5 6 7 8", "../slides.txt": ""})
    data = tmp_path / "a/b/data"
    fetch(data, "ucr")
    assert [path.rpartition("/")[0] for path in written(tmp_path)] == ["a/b/data/ucr"] * 2
    assert [len(source.load().test) for source in find("UCR", data).sources()] == [2, 2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>Moved</html>", "not a sound zip"),
        (zipped({MEMBER: "1 2 3 4"}).replace(b"1 2 3 4", b"1 2 3 5"), "not a sound zip"),
        (zipped({"other.txt": ""}), "none of the dataset's files"),
        (zipped({MEMBER: "0 " * 100}), "unpacks to over"),
    ],
    ids=["a page", "damaged", "other files", "too large"],
)
def test_a_bad_archive_leaves_nothing(tmp_path, server, monkeypatch, body, message):
    monkeypatch.setattr(transfer, "UNPACKED_LIMIT", 100)
    server.files["/ucr"] = body
    with pytest.raises(DownloadError, match=message):
        fetch(tmp_path, "UCR")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("names", "apps", "message"),
    [
        (["UCR", "yahoo"], (), "signed agreement"),
        (["UCR", "ASD"], (), "pickles"),
        (["UCR", "exatlon"], (), "Did you mean 'exathlon'"),
        (["UCR"], ["1"], "Only exathlon"),
        (["exathlon"], ["44"], "Unknown application"),
    ],
)
def test_a_bad_request_is_refused_before_any_download(tmp_path, server, names, apps, message):
    with pytest.raises(InputError, match=message):
        fetch(tmp_path, *names, apps=apps)
    assert server.asked == []


@pytest.mark.parametrize("name", ["MSL", "SMAP", "realTraffic", "realAdExchange", "SMD"])
def test_the_manifests_list_what_the_loaders_read(tmp_path, name):
    for row in REAL_MANIFEST(ORIGINS[name]):
        if row["part"] in ("", name):
            path = tmp_path / ORIGINS[name].folder / row["path"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    channels = [f"{path.stem},{name}," for path in tmp_path.glob("nasa/test/*")]
    if channels:
        labels = "\n".join(["chan_id,spacecraft,anomaly_sequences", *channels])
        (tmp_path / "nasa/labeled_anomalies.csv").write_text(labels)
    dataset = find(name, tmp_path)
    assert len(dataset.sources()) == dataset.size


def test_the_manifest_holds_exathlons_31_test_traces(tmp_path):
    for row in REAL_MANIFEST(ORIGINS["exathlon"]):
        (tmp_path / "exathlon" / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "exathlon" / row["path"]).touch()
    sources = find("exathlon", tmp_path).sources()
    assert len(sources) == 31
    assert len({path.stem for path in sources[0].files[1:]}) == 52 + 1
