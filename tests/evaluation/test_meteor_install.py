import gzip
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from mmt_plugin.evaluation import meteor_install

INSTALLED = Path("data/mmt/meteor-1.5")


def archive(members):
    """A .tar.gz whose members are files (bytes) or symbolic links (str)."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for name, value in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(value, str):
                member.type, member.linkname = tarfile.SYMTYPE, value
                tar.addfile(member)
            else:
                member.size = len(value)
                tar.addfile(member, io.BytesIO(value))
    return gzip.compress(content.getvalue(), 0)


@pytest.fixture
def release(jar):
    table = gzip.compress(b"0.5\nhund\ntier\n")
    return {"meteor-1.5/meteor-1.5.jar": jar.read_bytes(), "meteor-1.5/data/paraphrase-de.gz": table}


@pytest.fixture
def serve():
    """Serve one reply on loopback and return its address."""
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"]) + reply["unsent"]))
            self.end_headers()
            self.wfile.write(reply["body"])

        def log_message(self, *arguments):
            pass

    def start(body, status=200, unsent=0):
        reply.update(body=body, status=status, unsent=unsent)
        return f"http://127.0.0.1:{server.server_port}/meteor-1.5.tar.gz"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()


def test_install_then_score_then_install_again(mmt, serve, release, write, references):
    body = archive(release)
    result = mmt("install-meteor", "--url", serve(body), "--sha256", hashlib.sha256(body).hexdigest())
    assert result.stdout == f"{INSTALLED.resolve()}/meteor-1.5.jar\n"
    assert list(INSTALLED.parent.iterdir()) == [INSTALLED]
    scored = mmt("score", write("ref", references), "--reference", "ref", "--language", "de", "--json")
    assert "exact+stem+paraphrase" in json.loads(scored.stdout)["signatures"]["meteor"]
    again = mmt("install-meteor", "--url", serve(b"", 404))
    assert (again.exit_code, again.stdout) == (0, result.stdout)


@pytest.mark.parametrize("as_address", [False, True])
def test_from_a_file_to_a_chosen_folder_without_following_links(mmt, release, tmp_path, as_address):
    Path("outside").mkdir()
    links = {"meteor-1.5/link": str(tmp_path / "outside"), "meteor-1.5/link/file": b"x"}
    (file := tmp_path / "my meteor.tgz").write_bytes(archive(links | release))
    url = file.as_uri() if as_address else file.name
    result = mmt("install-meteor", "--url", url, "--folder", "tools")
    assert "METEOR_JAR" in result.stderr
    assert Path("tools/meteor-1.5.jar").is_file()
    assert not any(Path("outside").iterdir())


def flipped(body):
    return body[:100_000] + bytes([body[100_000] ^ 1]) + body[100_001:]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda release: (b"", 404), "Not Found"),
        (lambda release: (b"<html>moved</html>",), "not a whole .tar.gz"),
        (lambda release: (archive(release)[:5000], 200, 99), "Connection broken"),
        (lambda release: (archive(release)[:50_000],), "cut short"),
        (lambda release: (flipped(archive(release)),), "damaged"),
        (lambda release: (b"x" * 5000, 200, 3 << 30), "over 2 GB"),
        (lambda release: (archive({"README": b"x"}),), "does not hold meteor-1.5.jar"),
        (lambda release: (archive({"meteor-1.5.jar": b"x"}),), "does not work (it failed: "),
        (lambda release: (archive({"../../escaped": b"x"}),), "outside its folder"),
        (lambda release: (archive({str(Path("data/mmt/escaped").resolve()): b"x"}),), "outside its folder"),
    ],
)
def test_a_bad_download_leaves_nothing(mmt, serve, release, reply, message):
    result = mmt("install-meteor", "--url", serve(*reply(release)))
    assert result.exit_code == 2
    assert message in result.stderr
    assert not any(INSTALLED.parent.iterdir())


def test_other_refusals(mmt, serve, release, monkeypatch):
    url = serve(archive(release))
    assert "has the SHA-256" in mmt("install-meteor", "--url", url, "--sha256", "00").stderr
    assert "new or empty folder" in mmt("install-meteor", "--url", url, "--folder", ".").stderr
    monkeypatch.setattr(meteor_install, "MAX_MEMBERS", 1)
    assert "it is not METEOR" in mmt("install-meteor", "--url", url).stderr
    assert not INSTALLED.exists()
