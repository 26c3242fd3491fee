"""The whole k-shot grid on the Arabic, English and Mandarin commands, as one picture.

    python benchmarks/kshot_grids.py [--key=value ...]

Options are the `kshot` experiment's. Each corpus's figures are in results/kshot_grids/NAME.
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from corpora import COMMAND_CORPORA, corpus_folder
from slurpfood.config.launch import launch
from slurpfood.console import plain_errors
from slurpfood.runs.reader import read_results

RESULTS = Path("results/kshot_grids")


def draw(grids: dict[str, pd.DataFrame]) -> Figure:
    """A panel for each corpus, with a line for each number of speakers."""
    figure = Figure(figsize=(8, 2.5), layout="constrained")
    panels = figure.subplots(ncols=len(grids), sharey=True)
    for axes, (name, cells) in zip(panels, grids.items(), strict=True):
        for speakers, own in cells.dropna(subset="accuracy").groupby("speakers"):
            colour = colormaps["viridis_r"](speakers / cells["speakers"].max())
            axes.plot(own["shots"], 100 * own["accuracy"], ".-", color=colour, label=speakers)
        axes.set(title=name.replace("_", " ").capitalize(), xticks=cells["shots"].unique())
        axes.set_xlabel("Takes (k)")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Percent right")
    panels[0].legend(title="Speakers (S)", ncols=4, fontsize=8, columnspacing=0.8, handlelength=1)
    return figure


def main() -> None:
    grids = {}
    for name in COMMAND_CORPORA:
        places = [f"--data_folder={corpus_folder(name)}", f"--output_folder={RESULTS / name}"]
        launch(["kshot", *places, *sys.argv[1:]])
        grids[name] = pd.DataFrame(read_results(RESULTS / name)["cells"])
    draw(grids).savefig(RESULTS / "kshot.png", dpi=100)
    print(f"The picture is {RESULTS / 'kshot.png'}")


if __name__ == "__main__":
    with plain_errors():
        main()
