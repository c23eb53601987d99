"""A scripted SMTP server, for what Mailpit cannot do: XOAUTH2, LOGIN alone, and chosen replies."""

import base64
import contextlib
import threading
import time
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Self


class Session(StreamRequestHandler):
    server: "SmtpServer"

    def handle(self) -> None:
        self.server.connections += 1
        self.accepted = 0
        with contextlib.suppress(ConnectionError):
            self.say("220 scripted")
            while self.accepted < self.server.mails_per_connection:
                verb, _, argument = self.hear().partition(" ")
                self.say(self.server.replies.get(verb) or self.answer(verb, argument))

    def answer(self, verb: str, argument: str) -> str:
        if verb == "EHLO":
            return f"250-scripted\r\n250 AUTH {self.server.mechanism}"
        if verb == "AUTH":
            return self.login(*argument.split())
        if verb == "RCPT":
            self.recipient = argument.removeprefix("TO:").strip("<>")
            self.stall("RCPT")
        if verb == "DATA":
            self.server.takes_data.wait()
            self.say("354 go on")
            mail = "\n".join(iter(self.hear, "."))
            if refusal := self.server.replies.get("."):
                return refusal
            self.server.mails.append((time.monotonic(), mail))
            self.stall(".")
            self.accepted += 1
        return "250 ok"

    def stall(self, step: str) -> None:
        if self.server.stalls.get(self.recipient) == step:
            self.server.stalled.append(self.recipient)
            self.server.goes_on.wait()

    def login(self, mechanism: str, initial: str = "") -> str:
        if mechanism == "LOGIN":
            proof = f"{self.challenge('Username:')}:{self.challenge('Password:')}"
        else:
            proof = base64.b64decode(initial).decode()
        self.server.logins.append(proof)
        if proof not in self.server.revoked:
            return "235 2.7.0 Accepted"
        # As Gmail does: the reason comes as a challenge.
        self.challenge('{"status":"401","schemes":"bearer"}')
        return "535 5.7.8 Not accepted"

    def challenge(self, text: str) -> str:
        self.say(f"334 {base64.b64encode(text.encode()).decode()}")
        return base64.b64decode(self.hear()).decode()

    def say(self, reply: str) -> None:
        self.wfile.write(f"{reply}\r\n".encode())

    def hear(self) -> str:
        line = self.rfile.readline()
        if not line:
            raise ConnectionAbortedError
        return line.decode().removesuffix("\r\n")


class SmtpServer(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Session)
        self.smtp = {"host": "127.0.0.1", "port": self.server_address[1], "tls": "none"}
        self.mechanism = "XOAUTH2"
        # By verb, in place of the usual reply; `.` is the end of the content.
        self.replies: dict[str, str] = {}
        self.revoked: set[str] = set()
        # After this many it hangs up without a word.
        self.mails_per_connection = 1000
        # While it is clear, DATA gets no answer.
        self.takes_data = threading.Event()
        self.takes_data.set()
        # By recipient: the step, `RCPT` or `.`, that gets no answer until `goes_on` is set.
        self.stalls: dict[str, str] = {}
        self.stalled: list[str] = []
        self.goes_on = threading.Event()
        self.connections = 0
        self.logins: list[str] = []
        self.mails: list[tuple[float, str]] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.goes_on.set()
        self.shutdown()
        self.server_close()
