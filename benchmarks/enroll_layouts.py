"""How often `enroll` finds a session's takes, and tells swapped folders from right ones.

python benchmarks/enroll_layouts.py FOLDER...

Each FOLDER is `<speaker>/<command>/<take>`, and its last four speakers are used.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from scipy.spatial.distance import cdist

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.enrolment.levels import MOST_TAKES, is_swapped, mean_spectrum, word_similarities
from slurpfood.enrolment.recordings import default_classifier
from slurpfood.enrolment.takes import as_takes, find_speech
from slurpfood.kshot.templates import TemplateClassifier
from slurpfood_prep.recordings import read_folder

SPEAKERS, DRAWS = 4, 40
SPEAKERS_AND_COMMANDS = [(2, 2), (3, 3), (2, 8)]
PAUSE_SECONDS = (0.8, 1.5)
HISS = 1e-3


def outcome(takes: pd.DataFrame, path: Path, random: np.random.Generator) -> str:
    """Joined into a session, each recording must hold the middle of one label."""
    pauses = (random.uniform(*PAUSE_SECONDS, len(takes)) * SAMPLE_RATE / 2).astype(int)
    clips = list(map(np.pad, map(load_audio, takes["wav"]), pauses))
    session = np.concatenate(clips)
    soundfile.write(path, session + random.normal(0, HISS, len(session)), SAMPLE_RATE)
    middles = [np.mean(take) * SAMPLE_RATE for take in as_takes(find_speech(path), len(clips))]
    if len(middles) != len(clips):
        return "count reported"
    homes = np.searchsorted(np.cumsum(list(map(len, clips))), middles)
    return "right" if len(set(homes)) == len(clips) else "wrong"


def refusals(
    rows: pd.DataFrame, classifier: TemplateClassifier, random: np.random.Generator
) -> None:
    classifier.encode(rows)
    spectra = np.array([mean_spectrum(load_audio(path)) for path in rows["wav"]])
    for sizes in SPEAKERS_AND_COMMANDS:
        right = swapped = 0
        for _ in range(DRAWS):
            drawn = rows
            for level, size in zip(("speaker", "intent"), sizes, strict=True):
                drawn = drawn[drawn[level].isin(random.permutation(rows[level].unique())[:size])]
            words = word_similarities(classifier.steps_of(drawn))
            voices = cdist(spectra[drawn.index], spectra[drawn.index])
            turned = drawn.rename(columns={"speaker": "intent", "intent": "speaker"})
            right += is_swapped(drawn, words, voices)
            swapped += is_swapped(turned, words, voices)
        print(
            f"  {sizes[0]} by {sizes[1]}: of {DRAWS}, refused {swapped} swapped and {right} right"
        )


def main(folders: list[str], scratch: Path) -> None:
    classifier, random = default_classifier("small"), np.random.default_rng(0)
    for folder in folders:
        rows = read_folder(folder).groupby(["speaker", "intent"]).head(MOST_TAKES)
        rows = rows[rows["speaker"].isin(rows["speaker"].unique()[-SPEAKERS:])]
        sessions = [takes for _, takes in rows.groupby("speaker")]
        outcomes = [outcome(one, scratch / "session.wav", random) for one in sessions]
        print(f"{Path(folder).name}, sessions: {', '.join(outcomes)}")
        refusals(rows.reset_index(drop=True), classifier, random)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(sys.argv[1:], Path(temporary))
