"""The service's routes."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, File, Form, Query, Request, UploadFile, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from soundmind import __version__
from soundmind.apps.live.session import stream_refusal
from soundmind.apps.server.access import Access
from soundmind.apps.server.guard import PAGE, Guard
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.outline import Outline
from soundmind.apps.server.sockets import converse
from soundmind.apps.server.uploads import RECORDING_SUFFIXES, predict_upload
from soundmind.errors import InputError, SoundmindError
from soundmind.frontend.extractor import takes_text_alone
from soundmind.machine import core_count
from soundmind.runtime.model import Model, Prediction
from soundmind.runtime.parts import Options

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FORM_ADVICE = "Send a form, as in `curl -F file=@a.wav`."


@dataclass(frozen=True)
class Result(Prediction):
    """What `predict --json` prints, and whatever else was asked for."""

    timeline: list[Prediction] | None = None
    signal: Outline | None = None


@dataclass(frozen=True)
class Problem:
    """The cause, and what to do."""

    detail: str


def create_app(model: Model, access: Access | None = None, limits: Limits | None = None) -> FastAPI:
    """The service as an ASGI application."""
    limits = limits or Limits()
    app = FastAPI(
        title="soundmind",
        version=__version__,
        description="Predictions for uploaded recordings. `/stream` is a WebSocket for samples.",
        # Both would load scripts from outside.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={SoundmindError: _bad_input, RequestValidationError: _bad_input},
    )
    app.add_middleware(Guard, access or Access(), limits)
    # More threads than cores would only slow the event loop, and with it /health.
    work = partial(to_thread.run_sync, limiter=CapacityLimiter(core_count()))

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, and without a token."""
        return {"status": "ok"}

    @app.get("/model")
    async def describe() -> dict[str, Any]:
        """What the model takes and gives, its scores, and the limits on uploads."""
        return _description(model, limits)

    @app.post(
        "/predict",
        response_model=Result | list[Result],
        responses={status: {"model": Problem} for status in (401, 403, 413, 415, 422, 429)},
    )
    async def predict(
        file: Annotated[
            UploadFile | None, File(description="A recording. A model of text alone needs none.")
        ] = None,
        face: Annotated[UploadFile | None, File(description="A photograph, if used.")] = None,
        text: Annotated[str | None, Form(max_length=10_000, description="What is said.")] = None,
        rate: Annotated[float | None, Query(description="In Hz, if the file states none.")] = None,
        channel_names: Annotated[
            str | None, Query(description="A,B,... if the file names none.")
        ] = None,
        channels: Annotated[
            str | None, Query(description="A,B,... to use, such as ch1 of stereo.")
        ] = None,
        timeline: Annotated[bool, Query(description="Add a prediction for each window.")] = False,
        signal: Annotated[bool, Query(description="Add the signal's outline.")] = False,
    ) -> Response:
        """The label and probabilities of a recording. A file of many trials gives a list."""
        if file is None:
            if not (text and takes_text_alone(model.manifest.front_end)):
                raise InputError(f"The request has no file. {_FORM_ADVICE}")
            # As if it were the transcript that it would be in a file.
            file = UploadFile(io.BytesIO(text.encode(errors="replace")), filename="text.txt")
        options = Options(
            rate=rate, channel_names=channel_names or None, channels=channels, text=text
        )
        answer = partial(predict_upload, options=options, timeline=timeline, signal=signal)
        return await work(lambda: JSONResponse(answer(model, limits, file, face)))

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await converse(socket, model, work)

    for route, path in PAGE.items():
        app.add_route(route, _serving(path), include_in_schema=False)
    return app


def _serving(path: Path) -> Callable[[Request], Response]:
    content = path.read_bytes()
    return lambda _: Response(content, media_type=_MEDIA_TYPES[path.suffix])


async def _bad_input(_: Request, error: Exception) -> Response:
    cause = str(error)
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        cause = f"Bad {problem['loc'][-1]}: {problem['msg']}. {_FORM_ADVICE}"
    return JSONResponse({"detail": cause}, 422)


def _description(model: Model, limits: Limits) -> dict[str, Any]:
    manifest, front_end = model.manifest, model.manifest.front_end
    return manifest.summary() | {
        "also_reads": list(front_end.side_steps),
        "streams": stream_refusal(manifest) is None,
        "uploads": {
            "suffixes": sorted(RECORDING_SUFFIXES),
            "max_mb": limits.upload_mb,
            "max_duration_s": limits.duration_s,
        },
    }
