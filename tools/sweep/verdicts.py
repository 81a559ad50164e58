"""What a run amounts to, and the file that keeps the results."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, get_args

Verdict = Literal["right", "wrong", "crash", "hang", "refused", "not exportable", "uninformative"]
FAILURES = ("wrong", "crash", "hang")

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
# Two sound computations differ by the root of 2 times what each loses, and clinfer rounds in other places.
ROUNDING_MARGIN = 3
# Under a wider bound a wrong answer could pass.
WIDEST_BOUND = 0.1

BAD_INPUT, UNSUPPORTED = 2, 3  # The program's exit statuses.


class Run(NamedTuple):
    model: str
    seed: int
    case: int  # Which of the model's shapes.
    device: str
    precision: str


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reason: str = ""
    error: float | None = None
    measured_bound: float | None = None  # Set if the plain tolerance gave way to it.


@dataclass(frozen=True)
class Result:
    run: Run
    finding: Finding
    shape: list[int] = field(default_factory=list)
    exporter: str = ""
    message: str = ""  # What clinfer wrote to standard error.
    seconds: float = 0

    def __str__(self) -> str:
        run, finding = self.run, self.finding
        words = [finding.verdict, run.model, "x".join(map(str, self.shape)), run.device, run.precision]
        if finding.error is not None:
            words.append(f"error {finding.error:.1e}")
        if finding.measured_bound is not None:
            words.append(f"measured bound {finding.measured_bound:.1e}")
        return "  ".join(word for word in (*words, finding.reason[:200]) if word)


class Witness(Protocol):
    """Further measurements, which take time and are only asked for when a run misses the plain tolerance."""

    def rounding_error(self, precision: str) -> float:
        """What the precision alone costs this network in PyTorch."""

    def export_error(self) -> float | None:
        """ONNX Runtime's error on the exported file. None if it cannot run it."""


def judge_failure(status: int, message: str, witness: Witness) -> Finding:
    reason = " ".join(message.split())
    if status == UNSUPPORTED:
        return Finding("refused", reason)
    if status == BAD_INPUT and witness.export_error() is None:
        return Finding("not exportable", f"ONNX Runtime rejects the file too: {reason}")
    return Finding("crash", f"{f'signal {-status}' if status < 0 else f'status {status}'}: {reason}")


def judge_error(error: float, precision: str, flaw: str, witness: Witness) -> Finding:
    """`flaw` says why agreeing on this network would prove little, if it would. It excuses no error."""

    def bound_for(precision: str) -> float:
        return max(TOLERANCES[precision], ROUNDING_MARGIN * witness.rounding_error(precision))

    if error < TOLERANCES[precision]:
        return Finding("uninformative" if flaw else "right", flaw, error)
    bound = bound_for(precision)
    measured = bound if bound > TOLERANCES[precision] else None
    if error < bound:
        if bound > WIDEST_BOUND:
            flaw = "rounding alone changes the result too much"
        return Finding("uninformative" if flaw else "right", flaw, error, measured)
    exported = witness.export_error()
    # A fault of the exporter excuses only an error of about its own size.
    if (
        exported is not None
        and not exported < bound_for("f32")
        and (not math.isfinite(exported) or error < bound + ROUNDING_MARGIN * exported)
    ):
        return Finding("not exportable", f"ONNX Runtime is off too, by {exported:.1e}", error)
    return Finding("wrong", flaw, error, measured)


def append(file: Path, result: Result) -> None:
    record = asdict(result)
    record = record.pop("run")._asdict() | record.pop("finding") | record
    with file.open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(record) + "\n")


def load(file: Path) -> dict[Run, Result]:
    """The last result of each run."""
    results = {}
    for line in file.read_text(encoding="utf-8").splitlines() if file.exists() else []:
        record = json.loads(line)
        run = Run(*(record.pop(key) for key in Run._fields))
        finding = Finding(**{key: record.pop(key) for key in Finding.__dataclass_fields__})
        results[run] = Result(run, finding, **record)
    return results


def summary(results: Iterable[Result]) -> str:
    """A table of the verdicts, and then the failures."""
    rows: dict[tuple[str, str], Counter[str]] = {}
    failures = []
    for result in results:
        counts = rows.setdefault((result.run.device, result.run.precision), Counter())
        counts[result.finding.verdict] += 1
        counts["by a measured bound"] += result.finding.verdict == "right" and bool(
            result.finding.measured_bound
        )
        if result.finding.verdict in FAILURES:
            failures.append(str(result))
    columns = ["right", "by a measured bound", *get_args(Verdict)[1:]]
    table = [["Device", "Precision", *map(str.capitalize, columns)], ["---"] * 2 + ["---:"] * len(columns)]
    table += [[*key, *(str(counts[column]) for column in columns)] for key, counts in sorted(rows.items())]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in table), *sorted(failures)])
