"""What users have on disk must go on opening whole.

`stored/` holds tiny random-weight models, each beside what `slurpfood predict` said, when it was
saved, of two quickstart snippets between pauses. `heard.npz` is what was left of those snippets
once their pauses were cut. `sentences` and `slots` have a tiny Whisper that was taught to write
"at 7" for one snippet and "den on" for the other. There is also a run, and a k-shot run. None is
ever made again: a new format adds a folder.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.audio.speech import SpeechOnly
from slurpfood.inference import Recogniser
from slurpfood.runs.reader import read_runs
from slurpfood.runtime.speech import SpeechFinder
from slurpfood.runtime.spotting import Spotter
from slurpfood_prep.split_folder import read_described_split

STORED = Path(__file__).parent / "stored"
ANSWERS = sorted(STORED.glob("*/*.jsonl"))


@pytest.mark.parametrize("answers", ANSWERS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_answers_as_it_did_to_the_same_samples(answers, monkeypatch):
    # The answers were computed in bfloat16, whose rounding shows in the second decimal.
    monkeypatch.setattr("slurpfood.encoders.meaning.text.has_bf16", lambda device: True)
    recogniser = Recogniser(answers.with_suffix(""))
    kind = json.loads((answers.with_suffix("") / "model.json").read_text())["kind"]
    for method in ("hear", "finish"):  # which would cut other samples out of the clip
        monkeypatch.setattr(Spotter, method, lambda *_: [])
    for then in map(json.loads, answers.read_text().splitlines()):
        heard = np.load(answers.with_name("heard.npz"))[f"{kind} {then['file']}"]
        monkeypatch.setattr(SpeechFinder, "speech_only", lambda *_, heard=heard, **__: heard)
        now = recogniser.recognise(STORED / then["file"])
        assert now == (then["intent"], pytest.approx(then["confidence"], rel=8e-4))


@pytest.mark.parametrize(
    ("kind", "confidence", "of_alarm", "of_lights"),
    [
        ("sentences", 0.994, {"hour": 7}, {"dimmed": False, "room": "study"}),
        ("slots", 1, {"hour": "seven"}, {"room": "den"}),
    ],
)
def test_a_stored_model_with_slots_fills_them_as_it_did(kind, confidence, of_alarm, of_lights):
    recogniser = Recogniser(STORED / "format_1" / kind)
    alarm, lights = (recogniser.recognise(STORED / name) for name in ("headset.ogg", "distant.ogg"))
    sure = pytest.approx(confidence, abs=0.002)
    assert (*alarm, alarm.slots) == ("alarm", sure, of_alarm)
    assert (*lights, lights.slots) == ("lights", sure, of_lights)


@pytest.mark.parametrize("name", ["headset.ogg", "distant.ogg"])
@pytest.mark.parametrize("kind", ["trained", "enrolled"])
def test_a_stored_model_hears_about_as_much_as_it_did(kind, name):
    then = np.load(STORED / "format_1/heard.npz")[f"{kind} {name}"]
    now = SpeechOnly(full_margins=kind == "enrolled")(load_audio(STORED / name))
    assert len(now) == pytest.approx(len(then), abs=0.25 * SAMPLE_RATE)


def test_stored_runs_give_their_scores():
    (grid, run), left_out = read_runs(STORED / "format_1")
    assert not left_out
    answers = run.tests["test"].predictions
    accuracy = (answers["label"] == answers["prediction"]).mean()
    assert accuracy == pytest.approx(run.results["tests"]["test"]["accuracy"])
    counts = grid.draws.groupby(["speakers", "shots"])[["correct", "n"]].sum()
    cells = [cell["accuracy"] for cell in grid.results["cells"]]
    assert (counts["correct"] / counts["n"]).tolist() == pytest.approx(cells)


def test_stored_manifests_keep_every_row_and_cell():
    split, description = read_described_split(STORED / "format_1/run/manifests")
    assert {name: len(rows) for name, rows in split.items()} == description["sizes"]
    for name, rows in split.items():
        lines = (STORED / f"format_1/run/manifests/{name}.csv").read_text().splitlines()
        cells = [list(rows), *rows.astype(str).to_numpy().tolist()]
        assert cells == [line.split(",") for line in lines]
