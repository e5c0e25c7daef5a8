"""Real services on free loopback ports. They share one gallery and one worker."""

import shutil
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import httpx
import pytest

from relit import Gallery
from relit.server.app import create_app
from relit.server.listener import Listener
from relit.server.pool import Pool
from relit.server.settings import Settings
from relit.server.tokens import Role, TokenFiles


@dataclass
class Service:
    """`admin`, `door` (the verifying token) and `stranger` (no token) are HTTP clients."""

    url: str
    gallery: Gallery
    tokens: dict[Role, str]
    admin: httpx.Client
    door: httpx.Client
    stranger: httpx.Client

    def named(self, name, *rights, live=False):
        """Make a named token, and return the headers that send it."""
        return {"Authorization": f"Bearer {self.gallery.tokens.add(name, rights, live=live)}"}

    def announce(self, size, role=Role.ADMIN):
        """Send the head of an upload and none of its body, and return the connection."""
        connection = socket.create_connection(("127.0.0.1", self.admin.base_url.port), timeout=30)
        head = (
            f"POST /v1/verify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
            f"Authorization: Bearer {self.tokens.get(role)}\r\nExpect: 100-continue\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        )
        connection.sendall(head.encode())
        return connection


@contextmanager
def serving(pool, **settings):
    listener, tokens = Listener(port=0), TokenFiles(pool.gallery.path)
    server = listener.server(create_app(pool, tokens, Settings(**settings)))
    with listener.open() as listening, ExitStack() as stack:
        url = listener.url(listening)
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        secrets = {role: path.read_text().strip() for role, path in tokens.paths.items()}
        headers = [{"Authorization": f"Bearer {secrets[role]}"} for role in Role] + [{}]
        options = {"base_url": url, "timeout": 600, "trust_env": False, "verify": False}
        clients = [stack.enter_context(httpx.Client(headers=each, **options)) for each in headers]
        yield Service(url, pool.gallery, secrets, *clients)


@pytest.fixture(scope="session")
def pool(original_gallery, tmp_path_factory):
    path = shutil.copy(original_gallery, tmp_path_factory.mktemp("served"))
    with Gallery(path) as gallery, closing(Pool(gallery, 1)) as workers:
        yield workers


@pytest.fixture
def start(pool):
    """`start(**settings)` gives a service of the test's own."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(serving(pool, **settings))


@pytest.fixture(scope="session")
def shared_service(pool):
    with serving(pool, attempts=10**6) as running:
        yield running


@pytest.fixture
def service(shared_service, people):
    """Afterwards its gallery holds the same two people again, and no named token."""
    yield shared_service
    gallery = shared_service.gallery
    for token in gallery.tokens.list():
        gallery.tokens.revoke(token.name)
    present = {entry.subject for entry in gallery.list()}
    for subject in present - people.keys():
        gallery.remove(subject)
    for subject in people.keys() - present:
        gallery.add(subject, people[subject])


@pytest.fixture(scope="session")
def photos(portraits, renders):
    """Files to upload: "eileen", "grace", "turned" (Eileen), "both", "blank" and "junk"."""
    import numpy as np

    from relit.io.photo import encode_png, read_photo

    files = {name: path.read_bytes() for name, path in portraits.items()}
    eileen, grace = (read_photo(each).pixels for each in files.values())
    both = np.hstack([eileen[:256, 80:400], grace[::2, ::2][:256]])  # Alike in size.
    return files | {
        "turned": renders["eileen"].read_bytes(),
        "both": encode_png(both),
        "blank": encode_png(np.full((64, 64, 3), 128, np.uint8)),
        "junk": b"not a photo",
    }


@pytest.fixture
def send(photos):
    """`send(client, "verify", "grace", subject=...)` posts some of `photos` with form fields."""

    def post(client, route, *sent, headers=None, **fields):
        files = [("photo", ("photo.png", photos.get(each, each))) for each in sent]
        return client.post(f"/v1/{route}", data=fields, files=files, headers=headers)

    return post
