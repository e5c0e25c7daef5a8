import hashlib
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from relit.errors import ModelError
from relit.networks import manifest
from relit.networks.manifest import ModelFile, ModelFolder
from relit.networks.runtime import ASSETS, Network

CONTENT = bytes(range(256)) * 700
MODEL = ModelFile(
    "model.onnx",
    "a test",
    "https://huggingface.co/some/model.onnx",
    "MIT",
    hashlib.sha256(CONTENT).hexdigest(),
)


@contextmanager
def mirror(answers):
    """A hub on loopback that sends each of `answers` in turn, in chunks. None is a failure."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            content = answers.pop(0)
            self.send_response(200 if content and self.path == "/some/model.onnx" else 503)
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            for chunk in (content[:999], content[999:], b"") if content else [b""]:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def answers():
    return []


@pytest.fixture
def folder(answers, tmp_path, monkeypatch):
    monkeypatch.setenv("RELIT_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(manifest, "MANIFEST", (MODEL,))
    with mirror(answers) as address:
        monkeypatch.setenv("HF_ENDPOINT", f"{address}/")
        yield ModelFolder.from_environment()


def test_a_file_is_fetched_in_chunks_from_the_named_hub(folder, answers):
    answers.append(CONTENT)
    assert folder.checked(MODEL).read_bytes() == CONTENT
    folder.checked(MODEL).write_bytes(b"other")
    with pytest.raises(ModelError, match="delete it"):
        folder.checked(MODEL)


@pytest.mark.parametrize(("answer", "cause"), [(CONTENT[1:], "wrong SHA-256"), (None, "503")])
def test_a_failed_download_names_its_cause_and_leaves_no_file(answer, cause, folder, answers):
    answers.append(answer)
    with pytest.raises(ModelError, match=f"{cause}.*RELIT_MODELS"):
        folder.checked(MODEL)
    assert not list(folder.path.iterdir())


def test_an_optional_file_is_tried_again_after_a_minute(folder, answers):
    answers += [None, CONTENT]
    assert "503" in folder.offer(MODEL)
    assert "503" in folder.offer(MODEL)
    (note,) = folder.path.iterdir()
    os.utime(note, (0, note.stat().st_mtime - 61))
    assert folder.offer(MODEL) is None
    assert [path.name for path in folder.path.iterdir()] == [MODEL.name]


def test_a_damaged_compiled_model_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("RELIT_MODELS", str(tmp_path))
    image = np.random.default_rng(0).random((3, 64, 64))
    expected = Network(ASSETS / "landmarks.onnx")(image)[0]
    (kept,) = (tmp_path / "compiled").iterdir()
    content = bytearray(kept.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 50_000] = bytes(50_000)
    kept.write_bytes(content)
    assert np.array_equal(Network(ASSETS / "landmarks.onnx")(image)[0], expected)
    # OpenVINO numbers a graph's nodes anew each time, so the bytes differ from the first file's.
    anew = kept.read_bytes()
    assert anew[:32] == hashlib.sha256(anew[32:]).digest() and anew != content


def test_inference_does_not_load_openvinos_telemetry():
    program = (
        "import sys; from relit.networks.runtime import ASSETS, Network;"
        "Network(ASSETS / 'landmarks.onnx');"
        "sys.exit(any('telemetry' in name for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
