"""What every request passes before it reaches the application."""

import asyncio
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from soundmind.apps.server.access import Access
from soundmind.apps.server.limits import MOST_CLIENTS, SILENT_CLIENT_S, Limits

PAGE = {
    f"/{path.name}".removesuffix("index.html"): path
    for path in Path(__file__).with_name("page").glob("[a-z]*.*")
}
"""The page's files by route. They say nothing about the model, so they need no token."""
_PUBLIC_PATHS = ("/health", *PAGE)
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class Guard:
    """ASGI middleware, so that a request is refused before its body is read."""

    def __init__(self, app: ASGIApp, access: Access, limits: Limits) -> None:
        self._app, self._access, self._limits = app, access, limits
        self._clients = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        is_work = scope.get("method") not in ("GET", "HEAD")
        if refusal := self._refusal(scope, is_work=is_work):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            return await response(scope, receive, send_with_headers)
        self._clients += is_work
        try:
            limited = self._limited(receive) if scope["type"] == "http" and is_work else receive
            await self._app(scope, limited, send_with_headers)
        finally:
            self._clients -= is_work

    def _refusal(self, scope: Scope, *, is_work: bool) -> HTTPException | None:
        headers = Headers(scope=scope)
        if cause := self._access.stranger(headers):
            return HTTPException(403, cause)
        is_public = not is_work and scope["path"] in _PUBLIC_PATHS
        if not (is_public or self._access.admits(headers, scope.get("subprotocols", ()))):
            cause = "This service needs its token, as in `Authorization: Bearer TOKEN`."
            return HTTPException(401, cause, {"www-authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._limits.upload_bytes:
            return self._too_large()
        if is_work and self._clients >= MOST_CLIENTS:
            cause = f"The service is busy with {MOST_CLIENTS} clients. Try again."
            return HTTPException(429, cause, {"retry-after": "1"})
        return None

    def _limited(self, receive: Receive) -> Receive:
        """A body that comes in chunks states no length beforehand."""
        received = 0

        async def limited() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(SILENT_CLIENT_S):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The upload stalled for {SILENT_CLIENT_S:g} s.") from None
            received += len(message.get("body", b""))
            if received > self._limits.upload_bytes:
                raise self._too_large()
            return message

        return limited

    def _too_large(self) -> HTTPException:
        return HTTPException(
            413,
            f"The upload is over the limit of {self._limits.upload_mb:g} MB. Send a shorter "
            "recording, or start the service with a higher --max-upload.",
        )
