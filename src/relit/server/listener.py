"""The socket that the service answers on, and uvicorn behind it."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from relit.errors import InputError

_PARTING_SECONDS = 30


@dataclass(frozen=True)
class Listener:
    """Off loopback it needs TLS, unless `behind_proxy` says that something in front provides it."""

    host: str = "127.0.0.1"
    port: int = 8000
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False

    def open(self) -> socket.socket:
        self._check_certificate()
        try:
            family, *_, address = socket.getaddrinfo(self.host, self.port, 0, socket.SOCK_STREAM)[0]
            is_local = ipaddress.ip_address(address[0]).is_loopback
            if not (is_local or self.tls_cert or self.behind_proxy):
                raise InputError(
                    f"Other machines can reach {self.host}, so it needs TLS: give --tls-cert and "
                    "--tls-key, or --behind-proxy if a proxy provides it."
                )
            listening = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"Cannot listen on {self.host}, port {self.port}: {error}. "
                "Give another --host or --port."
            ) from error
        # asyncio leaves this off for such a socket, which would delay each answer by 40 ms.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listening

    def url(self, listening: socket.socket) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert else 'http'}://{host}:{listening.getsockname()[1]}"

    def server(self, app: ASGIApp) -> uvicorn.Server:
        config = uvicorn.Config(
            app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # Queries hold names.
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_PARTING_SECONDS,
            ssl_certfile=self.tls_cert,
            ssl_keyfile=self.tls_key,
        )
        return uvicorn.Server(config)

    def _check_certificate(self) -> None:
        if self.tls_cert is None:
            if self.tls_key:
                raise InputError("--tls-key needs its --tls-cert.")
            return
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key)
        except OSError as error:
            raise InputError(
                f"Cannot use the certificate {self.tls_cert}: {error.strerror}. "
                "Give --tls-cert and --tls-key as a matching pair of PEM files."
            ) from error
