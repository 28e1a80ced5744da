import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

VECTORS = b"2 3\n" + b"ein 0.1 0.2 0.3\n" * 500


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        path = self.server.folder / self.path.lstrip("/")
        status = self.server.faults.get(path.name, 200 if path.is_file() else 404)
        content = path.read_bytes() if status == 200 else b"<html>Sorry</html>"
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.cut_after])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(dataset):
    (dataset / "de.vec").write_bytes(VECTORS)
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.folder, server.address = dataset, f"http://127.0.0.1:{server.server_port}"
        server.requests, server.faults, server.cut_after = [], {}, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_text_is_saved_only_when_the_server_has_given_all_that_it_has(recipes, server):
    for name in ("val.lc.norm.tok.de", "test_2017_flickr.lc.norm.tok.en"):
        server.faults = {name: 503}
        assert name in recipes("get_text.sh", server.address, status=2).stderr.splitlines()[-1]
        assert list(recipes.work.glob("all/*")) == []

    server.faults = {"test_2017_flickr.lc.norm.tok.en": 404}
    recipes("get_text.sh", server.address + "/")
    assert {path.stem for path in recipes.work.glob("all/*.en")} == {
        "train",
        "valid",
        "test",
        "test2018",
        "mscoco",
    }
    assert (recipes.work / "all/valid.fr").read_text() == "val fr 0\nval fr 1\nval fr 2\n"
    assert (recipes.work / "all/mscoco.images").read_text().split() == [
        f"test_2017_mscoco{n}.jpg" for n in (0, 1)
    ]
    captions = gzip.decompress((recipes.work / "captions/train.de.gz").read_bytes())
    assert captions.decode().splitlines() == [f"caption de {number}" for number in range(1, 6)]
    assert server.requests.count("/data/task1/tok/train.lc.norm.tok.de") == 1


def test_vectors_appear_only_when_whole_and_are_downloaded_once(recipes, server):
    vectors = recipes.work / "vectors/de"
    assert "Check the address" in recipes("get_vectors.sh", "de", f"{server.address}/no.vec", status=2).stderr
    server.cut_after = 1000
    recipes("get_vectors.sh", "de", f"{server.address}/de.vec", status=2)
    assert not vectors.exists()

    server.cut_after, server.requests = None, []
    own = recipes.folder / "own.vec"
    own.write_text("mine")
    for _ in range(2):
        recipes("get_vectors.sh", "de", "own.vec")
        assert vectors.read_text() == "mine"
        recipes("get_vectors.sh", "de", f"{server.address}/de.vec")
        assert (vectors.read_bytes(), own.read_text()) == (VECTORS, "mine")
    assert server.requests == ["/de.vec"]

    own.replace(vectors)
    recipes("get_vectors.sh", "de", vectors)
    assert "move it away" in recipes("get_vectors.sh", "de", f"{server.address}/de.vec", status=2).stderr
    assert vectors.read_text() == "mine"
