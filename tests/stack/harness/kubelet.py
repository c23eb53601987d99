"""A scripted kubelet. It serves container logs to the real API server, and nothing else."""

import ssl
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from harness.http_server import HttpServer, Request
from harness.process import program, run

Log = Sequence[tuple[datetime, str]]


class Kubelet(HttpServer):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        # By namespace, pod, container, and whether it is the previous run.
        self.logs: dict[tuple[str, str, str, bool], Log] = {}
        self.asked: list[str] = []
        key, certificate = folder / "kubelet.key", folder / "kubelet.pem"
        new = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kubelet"]
        run(program("openssl"), *new, "-keyout", key, "-out", certificate)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)

    def start(self) -> Self:
        super().start()
        self._listener.socket = self._tls.wrap_socket(
            self._listener.socket, server_side=True, do_handshake_on_connect=False
        )
        return self

    def handle(self, request: Request) -> None:
        url = urlsplit(request.path)
        self.asked.append(url.path)
        query = dict(parse_qsl(url.query))
        home, pod, container = url.path.split("/")[-3:]
        log = self.logs.get((home, pod, container, query.get("previous") == "true"))
        if log is None:
            request.reply(400, f'container "{container}" in pod "{pod}" has no such run')
            return
        request.begin(200, {"Content-Type": "text/plain"})
        # As the real one does, it takes the last lines first, and then cuts their end off.
        room = int(query.get("limitBytes", 1 << 40))
        body = bytearray()
        for at, text in log[-int(query.get("tailLines", len(log))) :]:
            stamp = f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z " if query.get("timestamps") == "true" else ""
            body += f"{stamp}{text}\n".encode()
            if len(body) >= room:
                break
        request.wfile.write(body[:room])
