"""The recordings that SpeechBrain's recipe tests train on."""

from pathlib import Path

import soundfile

from slurpfood.audio import SAMPLE_RATE, decode
from slurpfood.paths import ROOT
from slurpfood_prep.manifest import with_durations, write_manifest
from slurpfood_prep.slurp import read_slurp

SAMPLE_INTENTS = ["alarm_set", "play_music"]
SAMPLE_TAKES = 2
SAMPLE_SPEAKERS = {"train": slice(None, -2), "dev": slice(-2, -1), "test": slice(-1, None)}


def write_samples(folder: Path) -> None:
    """A few quickstart recordings, as `<speaker>/<intent>/` and as a split by speaker."""
    rows = read_slurp(ROOT / "corpora" / "quickstart").drop(columns="subset")
    rows = rows[rows["intent"].isin(SAMPLE_INTENTS)].groupby(["speaker", "intent"])
    rows, _ = with_durations(rows.head(SAMPLE_TAKES))
    rows["ID"] = rows["ID"].str.replace(".opus", ".flac")
    places = rows["speaker"] + "/" + rows["intent"] + "/" + rows["ID"]
    for source, place in zip(rows["wav"], places, strict=True):
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / place, decode(source), SAMPLE_RATE)
    rows, speakers = rows.assign(wav=places), sorted(set(rows["speaker"]))
    for subset, share in SAMPLE_SPEAKERS.items():
        write_manifest(rows[rows["speaker"].isin(speakers[share])], folder / f"{subset}.csv")
