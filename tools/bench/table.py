"""Measurements, their check, and their Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# The relative L2 error against PyTorch in true f32, beyond a tenth more than quantising alone costs.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "i8": 1e-2}


@dataclass(frozen=True)
class Step:
    """A launch in clinfer's profile."""

    kernel: str
    problem: str
    milliseconds: float
    operations: float
    bytes: float


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    error: float
    host_to_host_milliseconds: float | None = None
    launches: int | None = None
    floor_milliseconds: float | None = None
    profile: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Failure:
    """An engine did not run, or gave a wrong answer. It gets no time."""

    reason: str

    @staticmethod
    def of(error: Exception) -> "Failure":
        return Failure(f"{type(error).__name__}: {error}")


Result = Timing | Failure


@dataclass(frozen=True)
class NotRun:
    """The run did not get as far as this measurement."""


@dataclass(frozen=True)
class Row:
    title: str
    precision: str
    batch: int
    ours: Sequence[Result | NotRun]  # For each device.
    peers: Sequence[Result | NotRun | None]  # None where a peer lacks the precision.
    is_held_out: bool = False

    @property
    def is_right(self) -> bool:
        return not any(isinstance(result, Failure) for result in [*self.ours, *self.peers])


def checked(timing: Timing, precision: str, rounding_error: float = 0) -> Result:
    tolerance = TOLERANCES[precision] + 1.1 * rounding_error
    if timing.error < tolerance:
        return timing
    return Failure(f"the output's error is {timing.error:.1e}, not under {tolerance:.1e}")


def best_of(rounds: list[Result]) -> Result:
    """The fastest, unless one failed."""
    return min(rounds, key=lambda result: result.milliseconds if isinstance(result, Timing) else -1)


def _line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def time_cell(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{milliseconds:.0f}" if milliseconds >= 100 else f"{milliseconds:#.3g}"


def markdown(titles: Sequence[str], lines: Iterable[Iterable[object]]) -> str:
    return "\n".join(map(_line, [titles, ["---"] * len(titles), *lines]))


def _cell(result: Result | NotRun | None) -> str:
    if isinstance(result, Timing):
        return time_cell(result.milliseconds)
    return "" if result is None else "failed" if isinstance(result, Failure) else "not run"


def ratio_to_best_peer(ours: Result | NotRun, peers: Sequence[Result | NotRun | None]) -> float | None:
    """A peer that is timed from host to host is compared with the like."""
    if not isinstance(ours, Timing):
        return None
    with_copies = ours.host_to_host_milliseconds or ours.milliseconds
    ratios = [
        (with_copies if peer.host_to_host_milliseconds else ours.milliseconds) / peer.milliseconds
        for peer in peers
        if isinstance(peer, Timing)
    ]
    return max(ratios, default=None)


def header(devices: list[str], peer_titles: list[str], has_floor: bool = False) -> str:
    ours = ["clinfer"] if len(devices) == 1 else devices
    figures = ["Batch", *ours, *peer_titles, *(f"{title} / best peer" for title in ours)]
    figures += ["Floor", f"{ours[0]} / floor"] * has_floor + ["Host to host", "Launches", "Error"]
    return _line(["Model", "Precision", *figures]) + "\n" + _line(["---", "---"] + ["---:"] * len(figures))


def line(row: Row) -> str:
    """The last cells are of the first device, but for the error, which is the largest."""
    title = f"{row.title} (held out)" if row.is_held_out else row.title
    cells: list[object] = [title, row.precision, row.batch, *map(_cell, [*row.ours, *row.peers])]
    ratios = (ratio_to_best_peer(ours, row.peers) for ours in row.ours)
    cells += [f"{ratio:.2f}" if ratio else "" for ratio in ratios]
    if isinstance(first := row.ours[0], Timing):
        if first.floor_milliseconds:
            cells += [
                time_cell(first.floor_milliseconds),
                f"{first.milliseconds / first.floor_milliseconds:.1f}",
            ]
        error = max(ours.error for ours in row.ours if isinstance(ours, Timing))
        cells += [time_cell(first.host_to_host_milliseconds), first.launches, f"{error:.1e}"]
    return _line(cells)
