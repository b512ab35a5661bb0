"""Runs the service."""

import os
import socket
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Unpack

from soundmind.apps.server.access import Access
from soundmind.apps.server.limits import MOST_MESSAGE_BYTES, Limits
from soundmind.errors import InputError, import_extra
from soundmind.progress import announce
from soundmind.runtime.decisions import OperatingPoint
from soundmind.runtime.model import Model, load

if TYPE_CHECKING:
    from uvicorn import Server

_LIBRARIES = ("fastapi", "uvicorn", "python_multipart", "websockets")


def serve(
    model: Model | str | PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    max_upload_mb: float = Limits.upload_mb,
    max_duration_s: float = Limits.duration_s,
    **point: Unpack[OperatingPoint],
) -> None:
    """Serve until interrupted. Port 0 takes a free one.

    Any address but loopback needs a token, by default the one in SOUNDMIND_TOKEN.
    """
    if token is None:
        token = os.environ.get("SOUNDMIND_TOKEN") or None
    access = Access(host, token, tuple(allow_hosts))
    limits = Limits(max_upload_mb, max_duration_s)
    server = create_server(load(model, **point), access, limits)
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET, backlog=512
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Try another --port."
        ) from error
    with listener:
        # asyncio does this only for sockets of its own making. Without it, replies wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{host}]" if is_ipv6 else host
        announce(f"Serving on http://{shown}:{listener.getsockname()[1]}/ until Ctrl-C.")
        server.run([listener])


def create_server(model: Model, access: Access, limits: Limits) -> "Server":
    for library in _LIBRARIES:
        import_extra(library, "serve")
    from uvicorn import Config, Server

    from soundmind.apps.server.app import create_app

    return Server(
        Config(
            create_app(model, access, limits),
            ws="websockets-sansio",
            ws_max_size=MOST_MESSAGE_BYTES,
            # Samples hardly compress.
            ws_per_message_deflate=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
    )
