"""A front end as plain data: what the cache is keyed on and the model file stores."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from soundmind.recording import Array, Modality
from soundmind.signal.filters import Section

MOST_RATE_HZ = 384_000
Seconds = Annotated[float, Field(gt=0, le=600)]


class FrontEnd(BaseModel):
    """Its stages run in the order of these fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    modality: Modality
    channels: tuple[str, ...] = ()
    """The EEG channels to pick, in order. Sound is mixed down to one channel."""
    channel_count: int | None = None
    """How many channels a file must have, where they are known by position and not by name."""
    repairs: bool = False
    """Whether spikes are removed, and dead, railed or missing channels are interpolated."""
    rate: Annotated[float, Field(ge=1, le=MOST_RATE_HZ)]
    least_rate: float = 0.0
    """A recording at a lower rate lacks frequencies that the model was trained on."""
    reference: tuple[str, ...] = ()
    """The channels whose mean is subtracted from all."""
    sections: tuple[Section, ...] = ()
    """The running filter. It starts from rest on the signal less its first sample."""
    band_hz: tuple[float, float] | None = None
    """What the filter passes. Features keep to it."""
    window_s: Seconds
    hop_s: Seconds
    baseline_s: tuple[float, float] | None = None
    """The part of each window, counted from its start, whose mean is subtracted."""
    reject_uv: PositiveFloat | None = None
    """The peak-to-peak amplitude above which a window is left out."""
    cleaning_opening_s: Seconds | None = None
    """If set, blinks and muscle bursts are removed, after calibrating on this much of the start."""
    steps: dict[str, int] = {}
    """The modules of `frontend.steps` that turn windows into arrays, with their versions."""
    side_steps: dict[str, int] = {}
    """The modules of `frontend.companions`, with their versions. A model with any cannot stream."""
    step_settings: dict[str, str | int | float | bool | None] = {}
    encoders: dict[str, str] = {}
    """Frozen graphs, with their SHA-256. Those that take `samples` are run on every window, and
    the others are for companions."""

    def samples_in(self, seconds: float) -> int:
        return max(1, round(seconds * self.rate))

    @property
    def window_samples(self) -> int:
        return self.samples_in(self.window_s)

    @property
    def hop_samples(self) -> int:
        return self.samples_in(self.hop_s)

    @property
    def width(self) -> int:
        """The number of channels in a window."""
        return len(self.channels) or 1

    @property
    def reads_signal(self) -> bool:
        """If not, it reads companions alone, and needs no recording."""
        return bool(self.steps or self.encoders or not self.side_steps)

    def spread_channels(self, most: int) -> list[int]:
        """The numbers of at most so many channels, evenly spread over the list."""
        count = min(self.width, most)
        return [index * self.width // count for index in range(count)]

    def spread(self, signals: Array, most: int) -> Array:
        """The `spread_channels` of (windows, channels, ...), which must not be changed in place."""
        return signals if self.width <= most else signals[:, self.spread_channels(most)]

    def trained_down_to(self, rate: float) -> Self:
        """This front end, for a model whose slowest training recording had that rate."""
        needed = 2 * self.band_hz[1] if self.band_hz else self.rate
        return self.model_copy(update={"least_rate": 0.95 * min(rate, needed)})

    def bands_within(self, edges_hz: tuple[float, ...]) -> list[tuple[float, float]]:
        """The bands between these edges, and one above them, cut to what the filter passes."""
        low, high = self.band_hz or (0, self.rate / 2)
        bands = zip(edges_hz, (*edges_hz[1:], high), strict=True)
        cut = [(max(start, low), min(stop, high)) for start, stop in bands]
        return [(start, stop) for start, stop in cut if stop - start >= 1] or [(low, low + 1)]
