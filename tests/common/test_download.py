import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tp_common.datasets import builtin, download, load_dataset
from tp_common.datasets.download import RemoteFile
from tp_common.errors import UserError


@pytest.fixture(scope="module")
def content():
    """A file that passes for all of MNIST: the bundled part, then blank images."""
    part, buffer = load_dataset("mnist"), io.BytesIO()
    padded = {
        "x_train": np.pad(part.x_train, ((0, 59000), (0, 0))),
        "y_train": np.resize(part.y_train, 60000),
    }
    np.savez_compressed(buffer, **padded, x_test=part.x_test[:9], y_test=part.y_test[:9])
    return buffer.getvalue()


@pytest.fixture
def serve(content, tmp_path, monkeypatch):
    """Return a function that points MNIST's address at a loopback server with some behaviour."""
    finished, requests = threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            behaviour = self.path.split("/")[1]
            requests.append(behaviour)
            if behaviour == "silent":
                return finished.wait()
            self.send_response(404 if behaviour == "missing" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"cut": content[:999], "other": content[::-1]}.get(behaviour, content))

    def set_download_url(behaviour):
        url = f"http://127.0.0.1:{server.server_port}/{behaviour}/mnist.npz"
        monkeypatch.setattr(builtin, "MNIST", RemoteFile(url, hashlib.sha256(content).hexdigest()))
        return requests

    settings = {
        "TP_OFFLINE": 0,
        "TP_DATA_DIR": tmp_path,
        "KERAS_HOME": tmp_path / "k",
        "no_proxy": "*",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1.0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield set_download_url
        finished.set()
        server.shutdown()


def test_file_is_downloaded_once(serve, content, tmp_path, capsys):
    requests = serve("good")
    assert len(load_dataset("mnist", 1000).y_train) == 1000 and not requests
    assert [len(load_dataset("mnist", rows).y_train) for rows in (1001, None)] == [60000] * 2
    assert (tmp_path / "mnist.npz").read_bytes() == content and len(requests) == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ("cut", "incomplete"),
        ("other", "checksum"),
        ("missing", "404"),
        ("silent", "Timeout"),
    ],
)
def test_failed_download_gives_instructions_and_keeps_other_files(
    serve, tmp_path, behaviour, cause
):
    serve(behaviour)
    mine = tmp_path / "mnist-mine.npz"
    mine.write_text("mine")
    with pytest.raises(UserError, match=cause) as error:
        load_dataset("mnist", None)
    assert f"manually into {tmp_path}" in str(error.value)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


def test_corrupt_file_is_reported_and_kept(serve, tmp_path):
    serve("good")
    (tmp_path / "mnist.npz").write_text("PK")
    with pytest.raises(UserError, match="truncated"):
        load_dataset("mnist", None)
    assert (tmp_path / "mnist.npz").read_text() == "PK"


def test_keras_cache_and_tp_offline_avoid_the_network(serve, content, tmp_path, monkeypatch):
    requests = serve("good")
    with monkeypatch.context() as offline, pytest.raises(UserError, match="TP_OFFLINE"):
        offline.setenv("TP_OFFLINE", "1")
        load_dataset("mnist", None)
    (tmp_path / "k/datasets").mkdir(parents=True)
    (tmp_path / "k/datasets/mnist.npz").write_bytes(content)
    assert len(load_dataset("mnist", None).y_train) == 60000 and not requests


def test_the_usps_checksums_are_those_of_the_real_files(real_file):
    for remote in builtin.USPS:
        assert hashlib.sha256(real_file(remote.name).read_bytes()).hexdigest() == remote.sha256
