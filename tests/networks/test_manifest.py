import hashlib
import subprocess
import sys
from dataclasses import replace

import pytest

from relit.errors import ModelError
from relit.networks import manifest

CONTENT = b"weights"


@pytest.fixture
def model(tmp_path, monkeypatch):
    (tmp_path / "source.onnx").write_bytes(CONTENT)
    source, digest = (tmp_path / "source.onnx").as_uri(), hashlib.sha256(CONTENT).hexdigest()
    model = manifest.ModelFile("model.onnx", "a test", source, "MIT", digest)
    monkeypatch.setenv("RELIT_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr(manifest, "MANIFEST", (model,))
    return model


def test_a_file_is_fetched_on_first_use(model):
    assert manifest.checked_path(model).read_bytes() == CONTENT


def test_a_download_with_the_wrong_hash_leaves_no_file(model, tmp_path):
    (tmp_path / "source.onnx").write_bytes(b"other")
    with pytest.raises(ModelError, match="wrong SHA-256"):
        manifest.checked_path(model)
    assert not list(manifest.model_folder().iterdir())


def test_a_changed_file_is_refused(model):
    manifest.checked_path(model).write_bytes(b"other")
    with pytest.raises(ModelError, match="delete it"):
        manifest.checked_path(model)


def test_a_failed_download_says_where_to_put_the_file(model, tmp_path):
    with pytest.raises(ModelError, match="RELIT_MODELS"):
        manifest.checked_path(replace(model, source=(tmp_path / "absent").as_uri()))


def test_inference_does_not_load_openvinos_telemetry():
    program = (
        "import sys; from relit.networks.runtime import ASSETS, Network;"
        "Network(ASSETS / 'landmarks.onnx');"
        "sys.exit(any('telemetry' in name for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
