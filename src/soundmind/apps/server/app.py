"""The service's routes."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI, File, Form, Query, Request, UploadFile, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from soundmind import __version__
from soundmind.apps.gallery.gallery import Gallery, Probing
from soundmind.apps.gallery.judge import Decision
from soundmind.apps.gallery.thresholds import FALSE_ACCEPTS
from soundmind.apps.live.session import stream_refusal
from soundmind.apps.server.access import Access
from soundmind.apps.server.guard import PAGE, Guard
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.outline import Outline
from soundmind.apps.server.sockets import Worker, converse
from soundmind.apps.server.uploads import RECORDING_SUFFIXES, predict_upload, recognise_upload
from soundmind.errors import InputError, SoundmindError
from soundmind.io import Reading
from soundmind.machine import core_count
from soundmind.runtime.events import Event
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Options
from soundmind.runtime.prediction import Prediction

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FORM_ADVICE = "Send a form, as in `curl -F file=@a.wav`."


@dataclass(frozen=True)
class Result(Prediction):
    """What `predict --json` prints, and whatever else was asked for."""

    findings: list[str] | None = None  # type: ignore[assignment]
    """What reading the file put right or passed over."""
    events: list[Event] | None = None
    """What a detector found."""
    timeline: list[Prediction] | None = None
    signal: Outline | None = None


@dataclass(frozen=True)
class Problem:
    """The cause, and what to do."""

    detail: str


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (401, 403, 413, 415, 422, 429)
}
_Recognise = Callable[[str | None], Response]


def create_app(
    model: Model | None,
    access: Access | None = None,
    limits: Limits | None = None,
    gallery: Gallery | None = None,
) -> FastAPI:
    """The service as an ASGI application, with the routes of a model, a gallery or both."""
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

    if model is not None:
        _add_model(app, model, limits, work)
    if gallery is not None:
        _add_gallery(app, gallery, limits, work)
    for route, path in PAGE.items():
        app.add_route(route, _serving(path), include_in_schema=False)
    return app


async def _reading(
    rate: Annotated[float | None, Query(description="In Hz, if the file states none.")] = None,
    channel_names: Annotated[str, Query(description="A,B,... if the file names none.")] = "",
    encoding: Annotated[str, Query(description="Of text that is not UTF-8, such as gbk.")] = "",
    stream: Annotated[str, Query(description="The stream to read, of a file of several.")] = "",
) -> Reading:
    return Reading(
        rate=rate,
        channel_names=channel_names or None,
        encoding=encoding or None,
        stream=stream or None,
    )


def _add_model(app: FastAPI, model: Model, limits: Limits, work: Worker) -> None:
    @app.get("/model")
    async def describe() -> dict[str, Any]:
        """What the model takes and gives, its scores, and the limits on uploads."""
        return _description(model, limits)

    @app.post("/predict", response_model=Result | list[Result], responses=_REFUSALS)
    async def predict(
        reading: Annotated[Reading, Depends(_reading)],
        file: Annotated[
            UploadFile | None, File(description="A recording. A model of text alone needs none.")
        ] = None,
        face: Annotated[UploadFile | None, File(description="A photograph, if used.")] = None,
        text: Annotated[str | None, Form(max_length=10_000, description="What is said.")] = None,
        channels: Annotated[
            str | None, Query(description="A,B,... to use, such as ch1 of stereo.")
        ] = None,
        timeline: Annotated[bool, Query(description="Add a prediction for each window.")] = False,
        signal: Annotated[bool, Query(description="Add the signal's outline.")] = False,
    ) -> Response:
        """The label and probabilities of a recording. A file of many trials gives a list."""
        if file is None:
            if not text or model.manifest.front_end.reads_signal:
                raise InputError(f"The request has no file. {_FORM_ADVICE}")
            # As if it were the transcript that it would be in a file.
            file = UploadFile(io.BytesIO(text.encode(errors="replace")), filename="text.txt")
        options = cast(Options, reading) | Options(channels=channels, text=text)
        answer = partial(predict_upload, options=options, timeline=timeline, signal=signal)
        return await work(lambda: JSONResponse(answer(model, limits, file, face)))

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await converse(socket, model, work)


def _add_gallery(app: FastAPI, gallery: Gallery, limits: Limits, work: Worker) -> None:
    async def probe(
        reading: Annotated[Reading, Depends(_reading)],
        file: Annotated[UploadFile, File(description="EEG, a voice or a photograph.")],
        face: Annotated[UploadFile | None, File(description="Of the same person.")] = None,
        voice: Annotated[UploadFile | None, File(description="Of the same person.")] = None,
        false_accepts: Annotated[
            float, Query(description="The share of strangers that the threshold aims at.")
        ] = FALSE_ACCEPTS,
        threshold: Annotated[
            float | None, Query(description="Accept above this score instead.")
        ] = None,
    ) -> _Recognise:
        options = cast(Probing, reading) | Probing(false_accepts=false_accepts, threshold=threshold)
        recognise = partial(recognise_upload, gallery, limits, options=options)
        return lambda person: JSONResponse(recognise(person, file, face, voice))

    @app.post("/identify", response_model=Decision, responses=_REFUSALS)
    async def identify(recognise: Annotated[_Recognise, Depends(probe)]) -> Response:
        """Who this is. `label` is null for a stranger."""
        return await work(recognise, None)

    @app.post("/verify", response_model=Decision, responses=_REFUSALS)
    async def verify(
        recognise: Annotated[_Recognise, Depends(probe)],
        person: Annotated[str, Form(max_length=1000, description="Who it is said to be.")],
    ) -> Response:
        """Whether it is this person. `label` is their name if so, and null if not."""
        return await work(recognise, person)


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
        "training_files": _training_files(manifest),
        "uploads": {
            "suffixes": sorted(RECORDING_SUFFIXES),
            "max_mb": limits.upload_mb,
            "max_duration_s": limits.duration_s,
        },
    }


def _training_files(manifest: Manifest) -> dict[str, Any]:
    """What a file that states neither most likely has. The model may work at another rate."""
    reading, front_end = manifest.reading, manifest.front_end
    return {
        "rate": reading.rate or front_end.rate,
        "channel_names": reading.channel_names or front_end.channels,
    }
