"""From a row and its recording to items: trials, labelled spans, and epochs around events."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from soundmind.cells import spelling_key
from soundmind.data.discovery.columns import match_columns
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.labels.label_files import EPOCH_HINT, with_events_beside
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io.marks import annotated_gaps
from soundmind.phrases import counted, examples
from soundmind.recording import Annotation, Recording
from soundmind.tasks.trials import Trials

# What a hypnogram calls the epochs that have no stage. Sleep-EDF ends each night with hours of one.
_UNSCORED = re.compile(r"sleep stage \?|movement time", re.IGNORECASE)


def event_codes(text: str) -> list[str]:
    """What an event may be called: `Stimulus/S  1` answers to that, to `S1` and to `1`."""
    whole = spelling_key(text)
    tags = whole.split("/")[::-1]
    number = re.fullmatch(r"s([0-9]+)", tags[0])
    return [whole, *tags, *([str(int(number[1]))] if number else [])]


def _answers_to(text: str, code: str) -> bool:
    """`cue/left/fast` answers to `cue/fast`, but not to `left/cue`, which may be another event."""
    tags = iter(spelling_key(text).split("/"))
    return code in event_codes(text) or all(tag in tags for tag in code.split("/"))


def is_among(text: str, codes: Iterable[str] | None) -> bool:
    """Whether an event answers to one of the codes of `--events`. Without codes, all do."""
    return not codes or any(_answers_to(text, spelling_key(code)) for code in codes)


class Cutter:
    """Cuts each row into the rows of its items, and keeps count of what it leaves out."""

    def __init__(self, options: DataOptions) -> None:
        self._epoch = Trials.model_validate({"epoch": options.epoch}) if options.epoch else None
        events = options.event_classes()
        self._codes = {spelling_key(code): code for code in events}
        self._classes = {spelling_key(code): name for code, name in events.items()}
        self._answers: dict[str, list[str]] = {}
        self._seen: Counter[str] = Counter()
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._only_markers: list[str] = []
        self._has_cut_trials = False

    def cut(self, row: Row, recording: Recording) -> list[Row]:
        cells = row.cells
        if recording.trials or "trial" in cells:
            return list(self._trials(row, recording))
        if "start" in cells and not (self._codes and "label" not in cells):
            # The row is an event itself.
            onset_s, text = float(cells["start"]), cells.get("label", "")
            if self._epoch:
                return list(self._pieces(row, recording, [Annotation(onset_s, onset_s, text)]))
            return list(self._relabelled(row, text))
        if "label" in cells and not (self._epoch or self._codes):
            return [row]

        start_s, stop_s = float(cells.get("start", "-inf")), float(cells.get("stop", "inf"))
        events = _own_events(recording) if row.events is None else row.events
        marks = [mark for mark in events if start_s <= mark.start_s < stop_s]
        if not (self._epoch or self._codes or any(_lasts(mark, recording) for mark in marks)):
            if marks:
                self._only_markers.append(row.path)
            return [row]
        if "label" in cells and self._is_cut_already(recording, marks):
            self._has_cut_trials = True
            return [row]
        if not marks:
            self._left_out["recording", "with no events"].append(row.path)
        return list(self._pieces(row, recording, marks))

    def report(self, listing: Listing) -> None:
        """Say what was left out, and raise if the options ask for events that are not there."""
        seen = examples((f"{text} ({n})" for text, n in self._seen.most_common()), 20)
        called = {code for text in self._seen for code in self._codes_of(text)}
        absent = [name for code, name in self._codes.items() if code not in called]
        if absent and not self._has_cut_trials:
            raise InputError(
                f"--events names {', '.join(absent)}, which no recording has. "
                + (f"Choose among: {seen}." if seen else "They have no events at all.")
            )
        told = []
        for (noun, why), paths in self._left_out.items():
            told.append(f"{counted(len(paths), noun)} {why}")
            listing.note("skipped", f"Left out {told[-1]}, in {examples(paths)}.", paths)
        if not listing.rows:
            raise InputError(
                f"No items are left after leaving out {'; '.join(told)}. Check --epoch "
                "TMIN,TMAX, which cuts an item around each event, in seconds."
            )
        if self._only_markers:
            listing.note(
                "skipped",
                f"The events in {examples(self._only_markers)} have no length, so they label "
                "nothing.",
                self._only_markers,
                EPOCH_HINT,
            )

    def _is_cut_already(self, recording: Recording, marks: Sequence[Annotation]) -> bool:
        """Whether the recording is itself one trial, with no event to cut another around."""
        if not (self._epoch and self._epoch.lasts(recording.duration_s)):
            return False
        bounds = (self._epoch.bounds(mark.start_s, recording.rate) for mark in marks)
        return not any(start >= 0 and stop <= recording.n_samples for start, stop in bounds)

    def _trials(self, row: Row, recording: Recording) -> Iterator[Row]:
        count = len(recording.trials)
        asked = row.cells.get("trial")
        if asked and not (asked.isdecimal() and 1 <= int(asked) <= count):
            raise InputError(
                f"{row.path} holds {counted(count, 'trial')}, so it has no trial {asked}. Count "
                "trials from 1, or give a part of a continuous recording by its start and stop."
            )
        if self._epoch and count:
            own_s = recording.trial(1).duration_s
            # Most formats do not say where a trial starts, which reads as 0.
            shift_s = (recording.trial_start_s or self._epoch.start_s) - self._epoch.start_s
            if not self._epoch.lasts(own_s) or abs(shift_s) * recording.rate > 1:
                raise InputError(
                    f"{row.path} is cut into trials already, of {own_s:.3g} s, and not "
                    f"{self._epoch}. Leave out --epoch, or give the continuous recording."
                )
            self._has_cut_trials = self._has_cut_trials or "label" in row.cells
        places = match_columns(list(recording.trial_columns), None, row.path)
        columns = list(recording.trial_columns.values())
        own = {
            name: columns[places[name]]
            for name in ("subject", "session")
            if name in places and name not in row.cells
        }
        is_labelled = "label" in row.cells and not self._codes
        if self._epoch and "label" in row.cells:
            # A model's codes say nothing of trials that were exported under their classes.
            is_labelled = not any(self._codes_of(trial.text) for trial in recording.trials)
        if is_labelled and not own:
            yield row
            return
        for number in [int(asked)] if asked else range(1, count + 1):
            cells = {name: values[number - 1] for name, values in own.items()}
            trial = _with(row, trial=str(number), **cells)
            text = recording.trials[number - 1].text or row.cells.get("label", "")
            yield from [trial] if is_labelled else self._relabelled(trial, text)

    def _relabelled(self, row: Row, text: str) -> Iterator[Row]:
        """The row with the class of its event, unless `--events` leaves that event out."""
        self._seen[text] += 1
        if not self._codes:
            if "label" in row.cells or not text:
                yield row
            elif _UNSCORED.fullmatch(text):
                self._left_out["span", "with no sleep stage"].append(row.path)
            else:
                yield _with(row, label=text)
            return
        tags = {code: set(code.split("/")) for code in self._codes_of(text)}
        # `face/happy` is more exact than `face`, but neither of `face` and `house` is.
        classes = {
            self._classes[code]
            for code, own in tags.items()
            if not any(own < other for other in tags.values())
        }
        if len(classes) == 1:
            yield _with(row, label=classes.pop())
        elif classes:
            self._left_out["event", "with the codes of two classes"].append(row.path)
        else:
            self._left_out["event", "that --events does not name"].append(row.path)

    def _codes_of(self, text: str) -> list[str]:
        if text not in self._answers:
            self._answers[text] = [code for code in self._codes if _answers_to(text, code)]
        return self._answers[text]

    def _pieces(self, row: Row, recording: Recording, marks: Sequence[Annotation]) -> Iterator[Row]:
        # An event that is marked twice, as by a trigger and an annotation, is one item.
        taken = set()
        for mark in marks:
            for piece in self._relabelled(row, mark.text):
                bounds = (
                    self._epoch_bounds(row, recording, mark.start_s, self._epoch)
                    if self._epoch
                    else self._span_bounds(row, recording, mark)
                )
                if bounds and (key := (bounds, piece.cells.get("label"))) not in taken:
                    taken.add(key)
                    start, stop = (str(round(sample / recording.rate, 9)) for sample in bounds)
                    yield _with(piece, start=start, stop=stop)

    def _epoch_bounds(
        self, row: Row, recording: Recording, onset_s: float, trials: Trials
    ) -> tuple[int, int] | None:
        start, stop = trials.bounds(onset_s, recording.rate)
        if start < 0 or stop > recording.n_samples:
            self._left_out["epoch", "reaching outside the recording"].append(row.path)
        elif any(low < stop and high > start for low, high in recording.gaps):
            self._left_out["epoch", "touching a gap or a bad stretch"].append(row.path)
        else:
            return start, stop
        return None

    def _span_bounds(
        self, row: Row, recording: Recording, mark: Annotation
    ) -> tuple[int, int] | None:
        start = max(0, round(mark.start_s * recording.rate))
        stop = min(recording.n_samples, round(mark.stop_s * recording.rate))
        if not _lasts(mark, recording):
            self._left_out["event", "with no length"].append(row.path)
        elif stop <= start or any(low <= start and stop <= high for low, high in recording.gaps):
            self._left_out["span", "outside the recording or within a gap"].append(row.path)
        else:
            return start, stop
        return None


def epoch_spans(
    recording: Recording, trials: Trials, encoding: str | None = None
) -> list[tuple[float, float]]:
    """The start and stop, in seconds, of each epoch that training would have cut."""
    options = DataOptions(epoch=trials.epoch, events=trials.events, encoding=encoding)
    recording = with_events_beside(recording, options)
    rows = Cutter(options).cut(Row(recording.name, recording), recording)
    return [(float(row.cells["start"]), float(row.cells["stop"])) for row in rows]


def _own_events(recording: Recording) -> Iterator[Annotation]:
    """The annotations that mark no gap. In a label column, `bad` is a class like any other."""
    for mark in recording.annotations:
        marks_gap = any(annotated_gaps([mark], recording.rate))
        if mark.text and not (marks_gap and (recording.gaps or not _lasts(mark, recording))):
            yield mark


def _lasts(mark: Annotation, recording: Recording) -> bool:
    # Some formats give a marker the length of one sample.
    return (mark.stop_s - mark.start_s) * recording.rate > 1.5


def _with(row: Row, **cells: str) -> Row:
    return replace(row, cells=row.cells | cells)
