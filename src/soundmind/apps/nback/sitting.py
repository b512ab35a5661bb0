"""One person's pass through the task, kept on disk after every event."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from soundmind.apps.nback.events import Event, Rest, Start, Trial
from soundmind.apps.nback.task import Stimulus, Task
from soundmind.data.discovery.sheets import write_table
from soundmind.errors import InputError
from soundmind.storage import atomically

RESTS, TRIALS = "rests.csv", "trials.csv"
_PROGRESS, _LOCK = "unfinished.json", ".lock"
# After a longer break the person is no longer as sleepy as they said, and the task has worn off.
_LONGEST_BREAK_S = 3600


class StalePageError(InputError):
    """A page that is behind the sitting, which has gone on in another tab."""


class Progress(BaseModel):
    """All that is needed to take a sitting up again."""

    task: Task
    seed: int | None
    stimuli: list[Stimulus]
    subject: str | None
    key: str = Field(default_factory=lambda: secrets.token_urlsafe(12))
    """Part of the page's address. Other users can reach loopback too, but cannot guess this."""
    port: int = 0
    started: bool = False
    rests: list[Rest] = []
    trials: dict[int, Trial] = {}

    def has_rested(self, block: str) -> bool:
        return any(rest.complete and rest.block == block for rest in self.rests)

    def after(self, event: Event) -> Self:
        """With this event. Only the page that began a row may restate it."""
        if isinstance(event, Start):
            if self.rests or (self.started and event.subject != self.subject):
                raise StalePageError("This sitting has begun in another tab.")
            return self.model_copy(update={"subject": event.subject, "started": True})
        if not self.started:
            raise InputError("The sitting has not begun.")
        if isinstance(event, Rest):
            earlier = [rest for rest in self.rests if rest.started != event.started]
            is_overtaken = earlier != self.rests[: len(earlier)] or self.has_rested(event.block)
            if is_overtaken and event != self.rests[-1]:
                raise StalePageError("This rest was taken in another tab.")
            return self.model_copy(update={"rests": [*earlier, event]})
        if event.number > len(self.stimuli):
            raise InputError(f"There is no trial {event.number}.")
        if self.trials.get(event.number, event).shown != event.shown:
            raise StalePageError("This trial was shown in another tab.")
        return self.model_copy(update={"trials": self.trials | {event.number: event}})


class Sitting:
    """Takes up the study's latest unfinished sitting of this task and person, or begins a new one.

    By default a sitting is taken up only within an hour. `resume` true lifts that limit, and false
    always begins anew. A new sitting gets a new folder, so it never replaces an earlier one.
    """

    def __init__(
        self,
        study: Path,
        task: Task,
        *,
        subject: str | None = None,
        seed: int | None = None,
        resume: bool | None = None,
    ) -> None:
        self.progress = Progress(task=task, seed=seed, stimuli=task.stimuli(seed), subject=subject)
        unfinished = [] if resume is False else study.glob(f"*/{_PROGRESS}")
        recent = (path for path in unfinished if resume or _age_s(path) < _LONGEST_BREAK_S)
        self.is_resumed = any(map(self._take_up, sorted(recent, key=_age_s)))
        # Without --subject, whoever opens the page may be the next person.
        self._is_confirmed = subject is not None or not self.is_resumed
        if self.is_resumed:
            return
        if resume:
            raise InputError(
                f"{study} has no unfinished sitting to take up. Give --subject and the task's "
                "options as they were, or leave out --resume."
            )
        # Made now, so that a folder which cannot be written is known before anybody sits down.
        folder = study / f"{datetime.now():%Y-%m-%d_%H%M}_{secrets.token_hex(2)}"
        folder.mkdir(parents=True)
        self._hold(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        (self.folder / _LOCK).unlink(missing_ok=True)
        if not self.progress.started:
            self.folder.rmdir()

    @property
    def finished(self) -> bool:
        return self.progress.has_rested("after")

    def plan(self) -> dict[str, Any]:
        """What the page needs to begin, or to go on after it was closed."""
        progress = self.progress
        return asdict(progress.task) | {
            "stimuli": [stimulus._asdict() for stimulus in progress.stimuli],
            "subject": progress.subject,
            "started": progress.started,
            "confirmed": self._is_confirmed,
            "rested": progress.has_rested("before"),
            "shown": max(progress.trials, default=0),
        }

    def record(self, event: Event) -> None:
        progress = self.progress.after(event)
        if isinstance(event, Rest):
            self._write(RESTS, [_rest_row(rest) for rest in progress.rests])
        elif isinstance(event, Trial):
            trials = progress.trials.values()
            self._write(TRIALS, [_trial_row(trial, progress.stimuli) for trial in trials])
        if progress.has_rested("after"):
            (self.folder / _PROGRESS).unlink(missing_ok=True)
        else:
            with atomically(self.folder / _PROGRESS) as partial:
                partial.touch(0o600)
                partial.write_text(progress.model_dump_json(), "utf-8")
        self.progress, self._is_confirmed = progress, True

    def _take_up(self, path: Path) -> bool:
        asked = self.progress
        # A sitting that is still running, another user's or a damaged one is left as it is.
        with suppress(Timeout, OSError, ValidationError):
            found = Progress.model_validate_json(path.read_bytes())
            is_same_task = (found.task, found.seed) == (asked.task, asked.seed)
            if is_same_task and asked.subject in (None, found.subject):
                self._hold(path.parent)
                self.progress = found
                return True
        return False

    def _hold(self, folder: Path) -> None:
        self.folder, self._lock = folder, FileLock(folder / _LOCK, timeout=0)
        self._lock.acquire()

    def _write(self, name: str, rows: list[dict[str, Any]]) -> None:
        with atomically(self.folder / name) as partial:
            cells = ([self.progress.subject, *row.values()] for row in rows)
            write_table(partial, ["subject", *rows[0]], cells)


def _age_s(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _trial_row(trial: Trial, stimuli: Sequence[Stimulus]) -> dict[str, Any]:
    stimulus, due = stimuli[trial.number - 1], None
    if trial.scored and trial.number > 1:
        due = "same" if stimulus == stimuli[trial.number - 2] else "different"
    return {
        "trial": trial.number,
        "shown": _on_the_wall_clock(trial.shown),
        **stimulus._asdict(),
        "due": due,
        "answer": trial.answer,
        "reaction_s": None if trial.reaction_s is None else round(trial.reaction_s, 3),
        "correct": None if due is None else int(trial.answer == due),
    }


def _rest_row(rest: Rest) -> dict[str, Any]:
    return {
        "block": rest.block,
        "label": rest.score,
        "started": _on_the_wall_clock(rest.started),
        "stopped": _on_the_wall_clock(rest.stopped),
        "complete": int(rest.complete),
    }


def _on_the_wall_clock(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).astimezone().isoformat(timespec="milliseconds")
