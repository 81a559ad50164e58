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


@dataclass(frozen=True)
class Failure:
    """An engine did not run, or gave a wrong answer. It gets no time."""

    reason: str


Result = Timing | Failure


def checked(timing: Timing, precision: str, rounding_error: float = 0) -> Result:
    tolerance = TOLERANCES[precision] + 1.1 * rounding_error
    if timing.error < tolerance:
        return timing
    return Failure(f"the output's error is {timing.error:.1e}, not under {tolerance:.1e}")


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


def header(peer_titles: list[str]) -> str:
    figures = ["Batch", "clinfer", *peer_titles, "clinfer / best peer", "Host to host", "Launches", "Error"]
    return _line(["Model", "Precision", *figures]) + "\n" + _line(["---", "---"] + ["---:"] * len(figures))


def row(title: str, precision: str, batch: int, ours: Result, peers: list[Result | None]) -> str:
    """A peer's result is None where it lacks the precision."""
    details: list[object] = [""] * 4
    if isinstance(ours, Timing):
        peer_times = [peer.milliseconds for peer in peers if isinstance(peer, Timing)]
        ratio = f"{ours.milliseconds / min(peer_times):.2f}" if peer_times else ""
        details = [ratio, _time(ours.host_to_host_milliseconds), ours.launches, f"{ours.error:.1e}"]
    return _line([title, precision, batch, _cell(ours), *map(_cell, peers), *details])
