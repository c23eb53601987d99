"""A stand-in for Slack's Web API, after its docs for the three methods that the relay calls."""

import time
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.http_server import HttpServer, Request
from harness.process import wait_for

CHANNEL = "C0123456789"
CHANNEL_NAME = "#alerts"
TOKEN = "xoxb-quokka"
# Slack may return fewer than `limit`; some apps never get more than this.
PAGE = 15

Post = dict[str, Any]


class Slack(HttpServer):
    def __init__(self) -> None:
        super().__init__()
        self.config = {"token": TOKEN, "api_url": f"{self.url}/api"}
        self.history: list[Post] = []
        self.posted: list[Post] = []
        self.calls: list[tuple[str, float]] = []
        # By method: the errors of its next calls.
        self.errors: dict[str, list[str]] = {}
        self.retry_after = 1
        self.scopes = "channels:history,chat:write"

    def add(self, age: float = 0, **post: Any) -> str:
        """Posts as another app, and returns the `ts`."""
        ts = f"{time.time() - age:.6f}"
        self.history.append({"type": "message", "bot_id": "B1", "ts": ts, **post})
        return ts

    def wait_for_posts(self, count: int) -> list[Post]:
        wait_for(lambda: len(self.posted) >= count, f"{count} posts in Slack", timeout=60)
        return self.posted

    def handle(self, request: Request) -> None:
        url = urlsplit(request.path)
        method = url.path.removeprefix("/api/")
        arguments = request.json() if method == "chat.postMessage" else dict(parse_qsl(url.query))
        self.calls.append((method, time.monotonic()))
        error = self._error(method, arguments, request.headers["Authorization"])
        if error == "ratelimited":
            request.begin(429, {"Retry-After": str(self.retry_after), "Content-Length": "0"})
        elif error:
            request.reply(200, {"ok": False, "error": error})
        elif method == "conversations.history":
            request.reply(200, {"ok": True, **self._page(arguments)})
        elif method == "chat.postMessage":
            self.posted.append({**arguments, "ts": self.add(**arguments)})
            request.reply(200, {"ok": True, "channel": CHANNEL, "ts": self.posted[-1]["ts"]})
        else:
            body = b'{"ok": true, "team": "Example", "user": "holmes"}'
            request.begin(200, {"x-oauth-scopes": self.scopes, "Content-Length": str(len(body))})
            request.wfile.write(body)

    def _error(self, method: str, arguments: Post, authorization: str) -> str | None:
        if authorization != f"Bearer {TOKEN}":
            return "invalid_auth"
        if self.errors.get(method):
            return self.errors[method].pop(0)
        known = [CHANNEL, CHANNEL_NAME] if method == "chat.postMessage" else [CHANNEL]
        if arguments.get("channel", CHANNEL) not in known:
            return "channel_not_found"
        sizes = [len(block["text"]["text"]) for block in arguments.get("blocks", [])]
        if len(sizes) > 50 or not all(1 <= size <= 3000 for size in sizes):
            return "invalid_blocks"
        return None

    def _page(self, query: Post) -> Post:
        oldest, latest = float(query.get("oldest", 0)), float(query.get("latest", "inf"))
        posts = [each for each in self.history if oldest < float(each["ts"]) < latest]
        posts = [each for each in posts if "thread_ts" not in each]
        posts.sort(key=lambda each: -float(each["ts"]))
        start = int(query.get("cursor", "at=0").removeprefix("at="))
        more = start + PAGE < len(posts)
        return {
            "messages": posts[start : start + PAGE],
            "has_more": more,
            "response_metadata": {"next_cursor": f"at={start + PAGE}" if more else ""},
        }
