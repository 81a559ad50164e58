"""Draws the README's chart from the first table of docs/performance.md. It needs matplotlib.

Usage: python3 tools/bench/chart.py
"""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[2] / "docs"
HELD_OUT = " (held out)"
SPEED_UP = "Speed-up, CUDA"
# The legend and the colour, by whether a model is held out.
GROUPS = {False: ("The kernels were fitted to it", "#0b5394"), True: ("They were not", "#6fa8dc")}


def first_table(page: str) -> list[dict[str, str]]:
    lines = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)[0].splitlines()
    titles, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def main() -> None:
    rows = sorted(first_table((DOCS / "performance.md").read_text()), key=lambda row: float(row[SPEED_UP]))
    # Text stays text, and the same figures give the same file.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "clinfer", "font.size": 9})
    figure, panel = pyplot.subplots(figsize=(9, 5), layout="constrained")
    for is_held_out, (legend, colour) in GROUPS.items():
        places = [place for place, row in enumerate(rows) if row["Model"].endswith(HELD_OUT) == is_held_out]
        bars = panel.barh(
            places, [float(rows[place][SPEED_UP]) for place in places], color=colour, label=legend
        )
        panel.bar_label(bars, fmt="%.2f", padding=3)
    names = [f"{row['Model'].removesuffix(HELD_OUT)}, batch {row['Batch']}" for row in rows]
    panel.set(title="Times as fast as PyTorch", xticks=[1], yticks=range(len(rows)), yticklabels=names)
    panel.axvline(1, color="#b0b0b0", linewidth=1)
    panel.margins(x=0.06, y=0.01)
    panel.tick_params(left=False)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    panel.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
