"""Time explanation beside the paper's variant, measure its memory, and see if its top word matters.

    python benchmarks/explain.py RUN [CLIPS_TIMED]

RUN must have been explained by gradients, as the words' times are read from its CSV.
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from slurpfood.audio import load_audio
from slurpfood.console import plain_errors
from slurpfood.explain import attribution, integration
from slurpfood.explain.run import as_heard
from slurpfood.explain.settings import Settings
from slurpfood.explain.words import Span
from slurpfood.models.intent import IntentModel
from slurpfood.runs.findings import explanation_file
from slurpfood.statistics import difference_interval
from slurpfood_prep.manifest import read_manifest
from slurpfood_prep.tables import read_table

Clip = tuple[torch.Tensor, list[Span], np.ndarray]  # samples, words, and the words' scores


def explained_clips(run: Path, model: IntentModel) -> list[Clip]:
    words = read_table(explanation_file(run, "gradients"))
    words = words[words["word"] != ""].astype(dict.fromkeys(["start", "end", "score"], float))
    paths = pd.concat(map(read_manifest, run.glob("manifests/test*.csv"))).set_index("ID")["wav"]
    return [
        (
            *as_heard(
                model,
                load_audio(paths[name]),
                [Span(*row) for row in rows[["word", "start", "end"]].to_numpy()],
            ),
            rows["score"].to_numpy(),
        )
        for name, rows in words.groupby("ID", sort=False)
        if len(rows) > 1
    ]


def measure_memory(model: IntentModel, clip: Clip) -> None:
    """It comes first, as the process's peak never falls."""
    samples, spans, _ = clip
    for steps in (20, 200):
        with patch.object(integration, "TOLERANCE", 0):
            attribution.gradients(model, [samples], [spans], steps)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"Peak memory after {steps} steps: {peak / 1e3:.0f} MB")


def time_methods(model: IntentModel, clips: list[Clip]) -> None:
    most_steps = Settings.from_arguments().most_steps
    methods: dict[str, Callable[..., attribution.Attribution]] = {
        "paper": attribution.paper,
        "gradients": partial(attribution.gradients, most_steps=most_steps),
        "occlusion": attribution.occlusion,
    }
    rows = []
    for samples, spans, _ in clips:
        for name, method in methods.items():
            started = time.process_time()
            error = method(model, [samples], [spans]).completeness_error
            rows.append({"method": name, "seconds": time.process_time() - started, "error": error})
    table = pd.DataFrame(rows).groupby("method").agg({"seconds": "mean", "error": "median"})
    print(f"CPU seconds a clip and median completeness error, on {len(clips)} clips")
    print(table.assign(speed_up=table["seconds"]["paper"] / table["seconds"]).round(4))


def silence_words(model: IntentModel, clips: list[Clip]) -> None:
    random, falls = np.random.default_rng(0), []
    for samples, spans, scores in clips:
        pair = [spans[scores.argmax()], spans[random.integers(len(spans))]]
        falls.append(attribution.occlusion(model, [samples], [pair]).scores)
    top, other = np.transpose(falls)
    sentences = [" ".join(span.word for span in spans) for _, spans, _ in clips]
    gap, low, high = difference_interval(top, other, sentences)
    print(f"Fall in log-odds on {len(clips)} clips: top word {top.mean():.2f}, ", end="")
    print(f"a random word {other.mean():.2f}; difference {gap:.2f} ({low:.2f}, {high:.2f})")


def main(run: str, clips_timed: str = "10") -> None:
    model = IntentModel.load(Path(run) / "model").requires_grad_(False)
    clips = explained_clips(Path(run), model)
    measure_memory(model, clips[0])
    time_methods(model, clips[: int(clips_timed)])
    silence_words(model, clips)


if __name__ == "__main__":
    with plain_errors():
        main(*sys.argv[1:])
