"""The WebSocket: chunks of samples in, predictions out.

docs/reference/service.md gives the protocol.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, Literal, Protocol, TypeVar

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from soundmind.apps.live.events import Dropped, Marker, Notice, Opened
from soundmind.apps.live.session import Session, Update
from soundmind.apps.server.limits import SILENT_CLIENT_S
from soundmind.errors import InputError, SoundmindError
from soundmind.io.limits import MAX_CHANNELS, MAX_DURATION_S
from soundmind.recording import Array
from soundmind.runtime.model import Model

PROTOCOL = "soundmind"
_POLICY_VIOLATION = 1008
_LATEST_TIME_S = 1e8
T = TypeVar("T")


class Worker(Protocol):
    def __call__(self, function: Callable[..., T], /, *arguments: Any) -> Awaitable[T]:
        """Call the function off the event loop."""


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Start(_Message):
    rate: float
    channels: Annotated[
        tuple[Annotated[str, Field(max_length=64)], ...],
        Field(min_length=1, max_length=MAX_CHANNELS),
    ] = ("mono",)
    dtype: Literal["float32", "float64"] = "float32"
    markers: bool = False
    every: float | None = None
    alert: str | None = None
    hold: float = 10.0
    repeat: float | None = None


class _Control(_Message):
    event: Literal["dropped", "marker", "end"]
    seconds: Annotated[float, Field(ge=0, le=MAX_DURATION_S)] = 0.0
    code: Annotated[str, Field(max_length=256)] | int | None = None
    time: Annotated[float, Field(ge=0, le=_LATEST_TIME_S)] | None = None


M = TypeVar("M", bound=_Message)


async def converse(socket: WebSocket, model: Model, work: Worker) -> None:
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect):
        try:
            await _follow(socket, model, work)
        except SoundmindError as error:
            await socket.send_json({"event": "error", "message": str(error)})
            await socket.close(_POLICY_VIOLATION)
        else:
            await socket.close()


async def _follow(socket: WebSocket, model: Model, work: Worker) -> None:
    start = _parse(_Start, await _receive(socket))
    session = Session(
        model,
        every_s=start.every,
        alert=start.alert,
        hold_s=start.hold,
        repeat_s=start.repeat,
        at_markers=start.markers,
    )
    await _send(socket, await work(session.feed, Opened("the stream", start.rate, start.channels)))
    while True:
        message = await _receive(socket)
        if isinstance(message, bytes):
            block = _block(message, start)
            # Handing over to a thread takes ten times as long as setting a block aside.
            updates = (
                session.feed(block) if session.is_quick(block) else await work(session.feed, block)
            )
            await _send(socket, updates)
        elif (control := _parse(_Control, message)).event == "dropped":
            await _send(socket, await work(session.feed, Dropped(control.seconds)))
        elif control.event == "marker":
            marker = Marker(None if control.code is None else str(control.code), control.time)
            await _send(socket, await work(session.feed, marker))
        else:
            return await _send(socket, await work(session.finish))


async def _receive(socket: WebSocket) -> str | bytes:
    try:
        async with asyncio.timeout(SILENT_CLIENT_S):
            message = await socket.receive()
    except TimeoutError:
        raise InputError(f"Nothing came for {SILENT_CLIENT_S:g} s. Connect again.") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message.get("text") or message.get("bytes") or b""


async def _send(socket: WebSocket, updates: list[Update]) -> None:
    for update in updates:
        await socket.send_json(asdict(update) if isinstance(update, Notice) else update.as_json())


def _parse(kind: type[M], message: str | bytes) -> M:
    try:
        return kind.model_validate_json(message)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"Bad {'.'.join(map(str, problem['loc'])) or 'message'}: {problem['msg']}. Send "
            '{"rate": 128, "channels": ["O1", "O2"]} first, then binary samples, then '
            '{"event": "end"}.'
        ) from error


def _block(content: bytes, start: _Start) -> Array:
    dtype = np.dtype(start.dtype).newbyteorder("<")
    if len(content) % (dtype.itemsize * len(start.channels)):
        raise InputError(
            f"{len(content)} bytes are no whole number of samples of {len(start.channels)} "
            f"{start.dtype} channels. Send them interleaved and little-endian."
        )
    return np.frombuffer(content, dtype).reshape(-1, len(start.channels)).T
