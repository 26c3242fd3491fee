"""Our slot tagger beside HerMiT, by SLURP's authors, on true text and on their recogniser's.

    python benchmarks/slurp_slots.py [--key=value ...]

It fetches SLURP's annotations and its authors' predictions (40 MB, CC BY 4.0), and no audio.
Options are the `slots` experiment's. --debug makes a trial on a few sentences.
"""

import sys
from pathlib import Path

import pandas as pd

from slurpfood.cli.report import report
from slurpfood.config.launch import launch
from slurpfood.console import plain_errors
from slurpfood.evaluation.external import ExternalPredictions
from slurpfood_prep.download import fetch
from slurpfood_prep.prepare import prepare_split
from slurpfood_prep.slurp import ANNOTATIONS_URL
from slurpfood_prep.tables import write_table

DATA, RESULTS = Path("data/slurp"), Path("results/slurp_slots")
AUTHORS = Path("data/slurp_hermit")
PREDICTIONS_URL = ANNOTATIONS_URL.replace("dataset/slurp", "experiments/predictions")
CHECKSUMS = {
    "gold_hermit_predictions.jsonl": "git:1693573dbae90bb2830f1df3caa0b9afbfecdd21",
    "multi_slurp_hermit_predictions.jsonl": "git:afe87ec86175132401c5f55e0851e421da7c5e08",
}


def main() -> None:
    from_text, from_speech = (
        fetch(f"{PREDICTIONS_URL}/{name}", AUTHORS / name, checksum)
        for name, checksum in CHECKSUMS.items()
    )
    prepare_split("original", DATA, AUTHORS / "split", audio=False)
    for predictions in (from_text, from_speech):
        theirs = ExternalPredictions(predictions, AUTHORS / "split" / "test.csv", "intent")
        theirs.add_to(RESULTS, "HerMiT", seed=1)

    heard = pd.read_json(from_speech, lines=True, dtype=False)
    hypotheses = AUTHORS / "asr_test.csv"
    write_table(heard[["file", "text"]].rename(columns={"text": "asr_text"}), hypotheses)
    places = [f"--data_folder={DATA}", f"--output_folder={RESULTS / 'tagger'}"]
    launch(["slots", f"--hypotheses_file={hypotheses}", *places, *sys.argv[1:]])
    report(RESULTS, baseline="HerMiT")


if __name__ == "__main__":
    with plain_errors():
        main()
