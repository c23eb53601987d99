"""A TCP proxy on loopback: a Service in front of replicas, or a network that goes silent."""

import random
import select
import socket
import socketserver
import threading
from contextlib import suppress
from typing import Self

from harness.process import free_port


class Proxy:
    """Each new connection goes to one of `ports`, and is closed when idle for that many seconds."""

    def __init__(self, ports: list[int], idle_timeout: float | None = None) -> None:
        self.idle_timeout = idle_timeout
        # Added to each HTTP request.
        self.header = b""
        self.ports = ports
        self.port = free_port()
        self._silent = False
        self._ended = threading.Event()
        forward = self._forward

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                forward(self.request)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", self.port), Handler)
        self._server.daemon_threads = True

    def go_silent(self) -> None:
        """Every connection that is used from now on is lost for good, and neither end is told."""
        self._silent = True

    def come_back(self) -> None:
        self._silent = False

    def _forward(self, client: socket.socket) -> None:
        address = ("127.0.0.1", random.choice(self.ports))
        with suppress(OSError), socket.create_connection(address) as server:
            while ready := select.select([client, server], [], [], self.idle_timeout)[0]:
                for source in ready:
                    if not (data := source.recv(1 << 16)):
                        return
                    if self._silent:
                        self._ended.wait()
                        return
                    if self.header and data.startswith(b"POST "):
                        data = data.replace(b"\r\n", b"\r\n%b\r\n" % self.header, 1)
                    (server if source is client else client).sendall(data)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._server.shutdown()
        self._server.server_close()
