"""Measurements, their check, and their Markdown."""

from collections.abc import Iterable
from dataclasses import dataclass

# The relative L2 error against PyTorch in true f32, beyond a tenth more than quantising alone costs.
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "i8": 1e-2}


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    error: float
    host_to_host_milliseconds: float | None = None
    launches: int | None = None
    floor_milliseconds: float | None = None


@dataclass(frozen=True)
class Failure:
    """An engine did not run, or gave a wrong answer. It gets no time."""

    reason: str

    @staticmethod
    def of(error: Exception) -> "Failure":
        return Failure(f"{type(error).__name__}: {error}")


Result = Timing | Failure


@dataclass(frozen=True)
class Row:
    title: str
    precision: str
    batch: int
    ours: list[Result]  # For each device.
    peers: list[Result | None]  # None where a peer lacks the precision.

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


def _time(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    return f"{milliseconds:.0f}" if milliseconds >= 100 else f"{milliseconds:#.3g}"


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    return _time(result.milliseconds) if isinstance(result, Timing) else "failed"


def _to_best_peer(ours: Result, peers: list[Result | None]) -> str:
    """A peer that is timed from host to host is compared with the like."""
    if not isinstance(ours, Timing):
        return ""
    with_copies = ours.host_to_host_milliseconds or ours.milliseconds
    ratios = [
        (with_copies if peer.host_to_host_milliseconds else ours.milliseconds) / peer.milliseconds
        for peer in peers
        if isinstance(peer, Timing)
    ]
    return f"{max(ratios):.2f}" if ratios else ""


def header(devices: list[str], peer_titles: list[str], has_floor: bool = False) -> str:
    ours = ["clinfer"] if len(devices) == 1 else devices
    figures = ["Batch", *ours, *peer_titles, *(f"{title} / best peer" for title in ours)]
    figures += ["Floor", f"{ours[0]} / floor"] * has_floor + ["Host to host", "Launches", "Error"]
    return _line(["Model", "Precision", *figures]) + "\n" + _line(["---", "---"] + ["---:"] * len(figures))


def line(row: Row) -> str:
    """The last cells are of the first device, but for the error, which is the largest."""
    cells: list[object] = [row.title, row.precision, row.batch, *map(_cell, [*row.ours, *row.peers])]
    cells += [_to_best_peer(ours, row.peers) for ours in row.ours]
    if isinstance(first := row.ours[0], Timing):
        if first.floor_milliseconds:
            cells += [_time(first.floor_milliseconds), f"{first.milliseconds / first.floor_milliseconds:.1f}"]
        error = max(ours.error for ours in row.ours if isinstance(ours, Timing))
        cells += [_time(first.host_to_host_milliseconds), first.launches, f"{error:.1e}"]
    return _line(cells)
