"""What the rows come to: the suite's means, and where clinfer's time goes."""

from collections import Counter
from statistics import geometric_mean

from bench.table import Failure, Row, Step, Timing, markdown, ratio_to_best_peer, time_cell

# By the first word of a step's problem.
KINDS = {"gemm": "product", "map": "element-wise", "reduce": "reduction"}


def _mean(speedups: list[float]) -> str:
    return f"{geometric_mean(speedups):.2f}" if speedups else ""


def _means_of(rows: list[Row], device: int) -> list[str]:
    ratios = [(row, ratio_to_best_peer(row.ours[device], row.peers)) for row in rows]
    speedups = [(row, 1 / ratio) for row, ratio in ratios if ratio]
    if failed := [row for row in rows if isinstance(row.ours[device], Failure)]:
        worst = "failed: " + "; ".join(f"{row.title}, batch {row.batch}" for row in failed)
    elif speedups:
        row, speedup = min(speedups, key=lambda pair: pair[1])
        worst = f"{speedup:.2f}: {row.title}, batch {row.batch}"
    else:
        worst = ""
    return [
        f"{len(speedups)} of {len(rows)}",
        _mean([speedup for _, speedup in speedups]),
        _mean([speedup for row, speedup in speedups if not row.is_held_out]),
        _mean([speedup for row, speedup in speedups if row.is_held_out]),
        worst,
    ]


def means(rows: list[Row], devices: list[str]) -> str:
    titles = ["Device", "Precision", "Cells", "All", "Fitted", "Held out", "Worst cell"]
    lines = [
        [device, precision, *_means_of([row for row in rows if row.precision == precision], index)]
        for precision in dict.fromkeys(row.precision for row in rows)
        for index, device in enumerate(devices)
    ]
    text = "How many times as fast as the best peer clinfer is, by geometric means:\n\n"
    text += markdown(titles, lines)
    if lacking := sum(
        not all(peer is None or isinstance(peer, Timing) for peer in row.peers) for row in rows
    ):
        text += f"\n\nIn {lacking} of {len(rows)} cells a peer has no time, so these figures may be too high."
    return text


def kind_of(step: Step) -> str:
    if step.kernel.startswith("depthwise"):
        return "depthwise"
    # A step whose sizes vary has no problem.
    word = (step.problem or step.kernel).split()[0]
    return KINDS.get(word, word)


def profiles(rows: list[Row]) -> str:
    steps = [(row, ours.profile) for row in rows if isinstance(ours := row.ours[0], Timing) and ours.profile]
    kinds = sorted({kind_of(step) for _, profile in steps for step in profile})
    lines = []
    for row, profile in steps:
        total = sum(step.milliseconds for step in profile)
        launches = Counter(map(kind_of, profile))
        spent = {
            kind: sum(step.milliseconds for step in profile if kind_of(step) == kind) for kind in launches
        }
        shares = [f"{spent[kind] / total:.0%} ({launches[kind]})" if kind in spent else "" for kind in kinds]
        lines.append([row.title, row.precision, row.batch, time_cell(total), *shares])
    text = "The share of each kind of kernel in the sum of the steps' times, and its launches:\n\n"
    return text + markdown(["Model", "Precision", "Batch", "Sum", *kinds], lines)
