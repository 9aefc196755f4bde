"""Serving the dashboard."""

import socket
import ssl
from collections.abc import Collection
from pathlib import Path

import uvicorn

from leafwatch.hub.errors import HubError
from leafwatch.hub.service import Hub
from leafwatch.hub.web.app import build_app
from leafwatch.hub.web.login import Logins


class Server:
    """It listens from when it is made, so that its address can be printed."""

    def __init__(
        self,
        hub: Hub,
        logins: Logins,
        listen: str,
        port: int,
        hosts: Collection[str] = (),
        tls: tuple[Path, Path] | None = None,
    ) -> None:
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            build_app(hub, logins, [listen, *hosts]),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            raise HubError(f"cannot use the certificate {certificate} with the key {key}: {error.strerror}") from None
        try:
            self._socket = socket.create_server(
                (listen, port), family=socket.AF_INET6 if ":" in listen else socket.AF_INET
            )
        except OSError as error:
            raise HubError(f"cannot listen on {listen}, port {port}: {error.strerror}; try another --port") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._hub, self._server, self._failed = hub, uvicorn.Server(config), False
        host = socket.gethostname() if listen in ("0.0.0.0", "::") else f"[{listen}]" if ":" in listen else listen
        self.address = f"{'https' if tls else 'http'}://{host}:{self._socket.getsockname()[1]}"

    def run(self) -> None:
        """Until `stop`."""
        with self._hub.running(self._fail):
            self._server.run([self._socket])
        if self._failed:
            raise HubError("the hub stopped on the error above")

    def stop(self) -> None:
        self._server.should_exit = True

    def _fail(self) -> None:
        self._failed = True
        self.stop()
