"""One person's pass through the task, kept on disk after every event."""

import secrets
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from soundmind.apps.nback.events import Event, Rest, Start, Trial
from soundmind.apps.nback.task import Task
from soundmind.data.sheets import write_table
from soundmind.errors import InputError
from soundmind.storage import atomically

RESTS, TRIALS = "rests.csv", "trials.csv"


class Sitting:
    """Writes into a new folder inside the study's, so it never replaces an earlier sitting."""

    def __init__(
        self, study: Path, task: Task, *, subject: str | None = None, seed: int | None = None
    ) -> None:
        # Made now, so that a folder which cannot be written is known before anybody sits down.
        self.folder = study / f"{datetime.now():%Y-%m-%d_%H%M}_{secrets.token_hex(2)}"
        self.folder.mkdir(parents=True)
        self.subject = subject
        self._task, self._stimuli = task, task.stimuli(seed)
        self._started = False
        self._rests: dict[tuple[str, float], Rest] = {}
        self._trials: dict[int, Trial] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not any(self.folder.iterdir()):
            self.folder.rmdir()

    @property
    def finished(self) -> bool:
        return "after" in self._complete_rests()

    def plan(self) -> dict[str, Any]:
        """What the page needs to begin, or to go on after it was closed."""
        return asdict(self._task) | {
            "stimuli": [stimulus._asdict() for stimulus in self._stimuli],
            "subject": self.subject,
            "started": self._started,
            "rested": self._complete_rests(),
            "shown": max(self._trials, default=0),
        }

    def record(self, event: Event) -> None:
        if isinstance(event, Start):
            if self._started and event.subject != self.subject:
                raise InputError("This sitting has begun for somebody else.")
            self.subject, self._started = event.subject, True
        elif not self._started:
            raise InputError("The sitting has not begun.")
        elif isinstance(event, Rest):
            self._rests[event.block, event.started] = event
            self._write(RESTS, [self._rest_row(rest) for rest in self._rests.values()])
        elif event.number <= len(self._stimuli):
            self._trials[event.number] = event
            self._write(TRIALS, [self._trial_row(trial) for trial in self._trials.values()])
        else:
            raise InputError(f"There is no trial {event.number}.")

    def summary(self) -> dict[str, Any]:
        """The scores, the share of correct trials, and the mean reaction time of those."""
        judged = [(trial, self._is_correct(trial)) for trial in self._trials.values()]
        marks = [correct for _, correct in judged if correct is not None]
        times_s = [trial.reaction_s or 0 for trial, correct in judged if correct]
        return {
            "scores": {rest.block: rest.score for rest in self._rests.values()},
            "accuracy": fmean(marks) if marks else None,
            "reaction_s": fmean(times_s) if times_s else None,
        }

    def _complete_rests(self) -> list[str]:
        return [rest.block for rest in self._rests.values() if rest.complete]

    def _due_answer(self, trial: Trial) -> str | None:
        if not trial.scored or trial.number == 1:
            return None
        previous, current = self._stimuli[trial.number - 2 : trial.number]
        return "same" if previous == current else "different"

    def _is_correct(self, trial: Trial) -> bool | None:
        due = self._due_answer(trial)
        return None if due is None else trial.answer == due

    def _trial_row(self, trial: Trial) -> dict[str, Any]:
        correct = self._is_correct(trial)
        return {
            "trial": trial.number,
            "shown": _on_the_wall_clock(trial.shown),
            **self._stimuli[trial.number - 1]._asdict(),
            "due": self._due_answer(trial),
            "answer": trial.answer,
            "reaction_s": None if trial.reaction_s is None else round(trial.reaction_s, 3),
            "correct": None if correct is None else int(correct),
        }

    def _rest_row(self, rest: Rest) -> dict[str, Any]:
        return {
            "block": rest.block,
            "label": rest.score,
            "started": _on_the_wall_clock(rest.started),
            "stopped": _on_the_wall_clock(rest.stopped),
            "complete": int(rest.complete),
        }

    def _write(self, name: str, rows: list[dict[str, Any]]) -> None:
        with atomically(self.folder / name) as partial:
            cells = ([self.subject, *row.values()] for row in rows)
            write_table(partial, ["subject", *rows[0]], cells)


def _on_the_wall_clock(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).astimezone().isoformat(timespec="milliseconds")
