"""Serves the page on loopback, and hands what it reports to the sitting."""

import json
import socketserver
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from soundmind.apps.nback.events import EVENT
from soundmind.apps.nback.sitting import Sitting, StalePageError
from soundmind.errors import InputError

_LOOPBACK = "127.0.0.1"
_MOST_BYTES = 2048
_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


# Not HTTPServer, which looks up the machine's name and can hang where there is no network.
class TaskServer(socketserver.ThreadingTCPServer):
    """`serve_forever` returns once the sitting is finished. Port 0 takes any free one.

    A sitting that is taken up gets its old address if it can, so that its open tab is heard again.
    """

    daemon_threads = True
    # Frees the port for the next sitting at once. On Windows it would share a port in use.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, sitting: Sitting, port: int = 0) -> None:
        progress = sitting.progress
        for choice in [port] if port else [progress.port, 0]:
            try:
                super().__init__((_LOOPBACK, choice), _Handler)
                break
            except OSError as error:
                cause = error.strerror
        else:
            raise InputError(
                f"Port {port} cannot be used: {cause}. Leave out --port to get a free one."
            )
        self.has_moved = progress.port not in (0, self.server_address[1])
        progress.port = self.server_address[1]
        self.sitting, self.lock = sitting, threading.Lock()
        self.host, self.root = f"{_LOOPBACK}:{progress.port}", f"/{progress.key}/"
        self.url = f"http://{self.host}{self.root}"


class _Handler(BaseHTTPRequestHandler):
    server: TaskServer
    timeout = 10

    def do_GET(self) -> None:
        route = self._route()
        if route == "plan":
            with self.server.lock:
                plan = json.dumps(self.server.sitting.plan())
            self._reply(HTTPStatus.OK, plan, "application/json")
        elif route in _FILES:
            name, kind = _FILES[route]
            self._reply(HTTPStatus.OK, (files(__package__) / name).read_text("utf-8"), kind)
        else:
            self._reply(HTTPStatus.NOT_FOUND, "Open the address that soundmind nback printed.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self._route() != "events" or self.headers["Origin"] != f"http://{self.server.host}":
            self._reply(HTTPStatus.FORBIDDEN, "Only the task's own page may report events.")
        elif not (length.isdecimal() and len(length) < 9 and int(length) <= _MOST_BYTES):
            self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {_MOST_BYTES} bytes.")
        else:
            self._record(self.rfile.read(int(length)))

    def _record(self, body: bytes) -> None:
        sitting = self.server.sitting
        try:
            with self.server.lock:
                sitting.record(EVENT.validate_json(body))
                finished = sitting.finished
        except StalePageError as error:
            self._reply(HTTPStatus.CONFLICT, str(error))
        except (ValidationError, InputError) as error:
            self._reply(HTTPStatus.BAD_REQUEST, str(error))
        except OSError as error:
            self._reply(HTTPStatus.INSUFFICIENT_STORAGE, str(error))
        else:
            self._reply(HTTPStatus.OK, "Saved.")
            if finished:
                self.server.shutdown()

    def _route(self) -> str | None:
        """The path below the root. Another Host is another site's name pointed at loopback."""
        is_ours = self.headers["Host"] == self.server.host
        if is_ours and self.path.startswith(self.server.root):
            return self.path.removeprefix(self.server.root)
        return None

    def _reply(self, status: HTTPStatus, text: str, kind: str = "text/plain") -> None:
        body = text.encode()
        self.send_response(status)
        about_body = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | about_body).items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # The tab may have been closed.
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each request would bury the address."""
