"""`relit serve` as a user runs it."""

import socket
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from relit import Gallery


def write_certificate(path):
    """A self-signed certificate for localhost, with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )


def test_a_new_encrypted_gallery_is_served_over_tls_and_stops_cleanly(tmp_path, photos):
    write_certificate(tmp_path / "tls.pem")
    (tmp_path / "key").write_text("a long enough key")
    (tmp_path / ".new.db.download-killed").mkdir()
    options = ["--port", "0", "-j", "2", "--tls-cert", "tls.pem", "--key-file", "key"]
    command = [sys.executable, "-m", "relit", "serve", "new.db", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            said = "".join(process.stdout.readline() for _ in range(3))
            assert "https://127.0.0.1:" in said
            tokens = [Path(tmp_path, f"new.db.{r}-token").read_text() for r in ("admin", "verify")]
            admin, door = ({"Authorization": f"Bearer {token.strip()}"} for token in tokens)
            with httpx.Client(
                base_url=said.split()[-1].replace("127.0.0.1", "localhost"),
                verify=ssl.create_default_context(cafile=tmp_path / "tls.pem"),
                timeout=600,
                trust_env=False,
            ) as client:
                form, photo = {"subject": "Grace Hopper"}, photos["grace"]
                client.post("/v1/subjects", data=form, files={"files": photo}, headers=admin)
                answer = client.post("/v1/verify", data=form, files={"photo": photo}, headers=door)
                assert answer.json()["decision"] == "match"
                assert client.get("/v1/mesh", params=form, headers=admin).is_success
            workers = psutil.Process(process.pid).children()
        finally:
            process.terminate()
        said += "".join(process.communicate(timeout=120))
    assert process.returncode == 0 and len(workers) >= 2
    assert not any(text in said for text in ("Grace", "Traceback", *map(str.strip, tokens)))
    kept = {"tls.pem", "key", "new.db", "new.db.admin-token", "new.db.verify-token"}
    assert {path.name for path in tmp_path.iterdir()} == kept
    with Gallery(tmp_path / "new.db", key="a long enough key") as gallery:
        assert [entry.subject for entry in gallery.list()] == ["Grace Hopper"]
        assert [each.action for each in gallery.log.read()] == ["enroll", "verify", "export"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs TLS"),
        (["--tls-cert", "absent.pem"], "absent.pem"),
        (["--tls-key", "key.pem"], "--tls-cert"),
        (["--fpir", "2"], "--fpir"),
        (["--matcher", "best"], "no matcher"),
    ],
)
def test_a_bad_option_is_named(cli, gallery, options, cause):
    run = cli("serve", gallery.path, "--port", 0, *options)
    assert run.status == 2 and cause in run.err


def test_a_port_in_use_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("serve", tmp_path / "new.db", "--port", taken.getsockname()[1])
    assert run.status == 2 and "--port" in run.err and not list(tmp_path.iterdir())


def test_a_missing_extra_gets_one_line(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    run = cli("serve", tmp_path / "new.db")
    assert run.status == 2 and run.err.count("\n") == 1 and "'.[server]'" in run.err
