"""Draws the README's chart from the first table of docs/performance.md. It needs matplotlib.

Usage: python3 tools/bench/chart.py
"""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[2] / "docs"
COLOURS = {"clinfer, CUDA": "#0b5394", "The best PyTorch": "#b0b0b0"}
BAR = 0.36


def first_table(page: str) -> list[dict[str, str]]:
    lines = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)[0].splitlines()
    titles, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]


def times_of(row: dict[str, str]) -> list[float]:
    best_peer = min(float(cell) for title, cell in row.items() if "torch" in title.lower())
    return [float(row.get(engine, best_peer)) for engine in COLOURS]


def main() -> None:
    rows = first_table((DOCS / "performance.md").read_text())
    at_both_batches = {row["Model"] for row in rows if row["Batch"] == "64"}
    rows = [row for row in rows if row["Model"] in at_both_batches]
    # Text stays text, and the same figures give the same file.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "clinfer"})
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 2.8), sharey=True, layout="constrained")
    for panel, batch in zip(panels, ("1", "64"), strict=True):
        models = {row["Model"]: times_of(row) for row in rows if row["Batch"] == batch}
        for place, (engine, colour) in enumerate(COLOURS.items()):
            centres = [index + (place - 0.5) * BAR for index in range(len(models))]
            bars = panel.barh(
                centres, [times[place] for times in models.values()], BAR, color=colour, label=engine
            )
            panel.bar_label(bars, fmt="%#.3g", padding=3, fontsize=9)
        panel.set(title=f"Batch {batch}, in ms", xticks=[], yticks=range(len(models)), yticklabels=models)
        panel.margins(x=0.12)
        panel.tick_params(left=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
