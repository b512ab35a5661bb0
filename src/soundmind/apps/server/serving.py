"""Runs the service."""

import os
import socket
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Unpack

from soundmind.apps.gallery.gallery import Gallery
from soundmind.apps.server.access import Access
from soundmind.apps.server.limits import MOST_MESSAGE_BYTES, Limits
from soundmind.errors import InputError, import_extra
from soundmind.keywords import OperatingPoint, spelled_out
from soundmind.progress import announce
from soundmind.runtime.model import Model, load

if TYPE_CHECKING:
    from uvicorn import Server

_LIBRARIES = ("fastapi", "uvicorn", "python_multipart", "websockets")


@spelled_out
def serve(
    model: Model | str | PathLike[str] | None = None,
    *,
    gallery: Gallery | str | PathLike[str] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    max_upload_mb: float = Limits.upload_mb,
    max_duration_s: float = Limits.duration_s,
    **point: Unpack[OperatingPoint],
) -> None:
    """Serve a model, a gallery or both over HTTP, until interrupted.

    This needs the extra `serve`.

    Parameters
    ----------
    model : Model or path, optional
        A model, its file, or the folder of its run.
    gallery : Gallery or path, optional
        A gallery whose `identify` and `verify` are served.
    host : str
        The address to listen on. Any but loopback needs a token.
    port : int
        The port to listen on. 0 takes a free one.
    token : str, optional
        What clients must send, by default the value of SOUNDMIND_TOKEN.
    allow_hosts : sequence of str
        Further host names under which clients may reach the service.
    max_upload_mb : float
        The largest upload, in megabytes.
    max_duration_s : float
        The longest upload, in seconds.
    **point
        The operating point, as for `Model.at`.

    Examples
    --------
    >>> soundmind.serve("run/model.smind", port=8000)  # doctest: +SKIP
    """
    if token is None:
        token = os.environ.get("SOUNDMIND_TOKEN") or None
    access = Access(host, token, tuple(allow_hosts))
    limits = Limits(max_upload_mb, max_duration_s)
    if model is None and gallery is None:
        raise InputError("There is nothing to serve. Give a model, --gallery FILE, or both.")
    if gallery is not None:
        gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery)
        gallery.thresholds()  # A wrong path is refused now, not at the first request.
    loaded = None if model is None else load(model, **point)
    server = create_server(loaded, access, limits, gallery)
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


def create_server(
    model: Model | None, access: Access, limits: Limits, gallery: Gallery | None = None
) -> "Server":
    for library in _LIBRARIES:
        import_extra(library, "serve")
    from uvicorn import Config, Server

    from soundmind.apps.server.app import create_app

    return Server(
        Config(
            create_app(model, access, limits, gallery),
            ws="websockets-sansio",
            ws_max_size=MOST_MESSAGE_BYTES,
            # Samples hardly compress.
            ws_per_message_deflate=False,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
    )
