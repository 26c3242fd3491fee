"""The tagger, and the slots recipe from its manifests to `predict`."""

import json
import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from slurpfood.config.launch import launch
from slurpfood.encoders.meaning.tagger import TaggerBackbone
from slurpfood.encoders.meaning.transcriber import Hypothesis, Transcriber
from slurpfood.evaluation.external import ExternalPredictions
from slurpfood.evaluation.labelled import read_audible
from slurpfood.evaluation.model import Evaluation
from slurpfood.evaluation.noise import Noise
from slurpfood.export.recipe import export_recipe
from slurpfood.inference import Recogniser
from slurpfood.models.crf import IMPOSSIBLE, Lattice, forbidden_moves
from slurpfood.paths import shipped
from slurpfood.report.page import write_report
from slurpfood.testing import check_backbone
from slurpfood.training.batching import training_plan
from slurpfood.training.brain import ResumableBrain
from slurpfood.training.roughening import Roughening
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.prepare import build_split
from slurpfood_prep.tables import read_table
from slurpfood_prep.tagged import Tagged

SENTENCES = [
    ("ring jo", "call", "ring [person : jo]"),
    ("ring al's mum", "call", "[person : al's]"),
    ("ring", "call", ""),
    ("wake at two or six", "alarm", "wake at [time : two] or [time : six]"),
    ("wake at six ten", "alarm", "wake at [time : six ten]"),
    ("wake up", "alarm", "?"),
]


@given(st.integers(0, 2**16))
def test_the_crf_agrees_with_a_list_of_every_path(seed):
    random, lengths = torch.Generator().manual_seed(seed), [3, 1, 0]
    moves = torch.randn(5, 5, generator=random).masked_fill(forbidden_moves(2), IMPOSSIBLE)
    is_word = torch.arange(3) < torch.tensor(lengths)[:, None]
    lattice = Lattice(3 * torch.randn(3, 3, 5, generator=random), moves, is_word)
    best, marginals = lattice.best_tags(), lattice.marginals()
    losses = lattice.negative_log_likelihood(best)
    for row, length in enumerate(lengths):
        emissions, steps = lattice.emissions[row].tolist(), moves.tolist()
        weights = {
            path: math.exp(
                sum(emissions[n][tag] + steps[(0, *path)[n]][tag] for n, tag in enumerate(path))
            )
            for path in product(range(5), repeat=length)
        }
        total, winner = sum(weights.values()), max(weights, key=weights.get)
        assert tuple(best[row, :length].tolist()) == winner
        assert losses[row].item() == pytest.approx(-math.log(weights[winner] / total), abs=1e-4)
        share = sum(weight for path, weight in weights.items() if path[:1] == (1,)) / total
        assert marginals[row, 0, 1].item() == pytest.approx(share, abs=1e-4)


@given(st.integers(0, 2**16))
def test_roughening_keeps_the_entities(seed):
    sentences = [Tagged.of_row(text, cell) for text, _, cell in SENTENCES]
    roughen, random = Roughening(sentences, rate=0.99), np.random.default_rng(seed)
    rough = [roughen(sentence, random) for sentence in sentences]
    assert [one.entities for one in rough] == [one.entities for one in sentences]
    assert rough != sentences
    assert rough[-1].spans is None


def test_batches_by_length_hold_each_row_once_with_little_padding():
    sizes = np.random.default_rng(0).integers(3, 30, 501)
    plans = [training_plan(501, 10, 0, 1, rank, 2, sizes=sizes) for rank in (0, 1)]
    assert set(np.concatenate([*plans[0], *plans[1]])) == set(range(501))
    assert list(map(len, plans[0])) == list(map(len, plans[1]))
    assert max(np.ptp(sizes[rows]) for rows in plans[0]) <= 3


def test_the_tagger_is_a_backbone(tiny_meaning):
    sources = tiny_meaning["encoder_source"], tiny_meaning["sentence_encoders"]
    backbone = TaggerBackbone.from_sources(*sources)
    check_backbone(backbone)
    backbone.write_numbers_like(["at seven"])
    assert backbone.words("At 7.") == ["at", "seven"]
    backbone.write_numbers_like(["at 7"])
    assert backbone.words("At 7.") == ["at", "7"]


@pytest.fixture(scope="module")
def recordings():
    return build_split("original", shipped("corpora/quickstart"))[0]


@pytest.fixture
def split(recordings):
    """The same sentences in each subset. Training has two recordings of each."""
    columns = ["transcript", "intent", "entities"]
    said = {name: SENTENCES * (2 if name == "train" else 1) for name in recordings}
    return {
        name: recordings[name][["ID", "wav"]][: len(own)].join(pd.DataFrame(own, columns=columns))
        for name, own in said.items()
    }


@pytest.fixture
def train(split, tiny_meaning, tmp_path):
    def run(name="run", **changes):
        for subset, rows in split.items():
            write_manifest(rows, tmp_path / "manifests" / f"{subset}.csv")
        folders = {"manifests": "manifests", "cache_folder": "cache", "output_folder": name}
        settings = {key: tmp_path / folder for key, folder in folders.items()}
        settings |= {"encoder_source": tiny_meaning["encoder_source"], "device": "cpu"}
        settings |= {"text_source": tiny_meaning["sentence_encoders"], "precision": "fp32"}
        settings |= {"number_of_epochs": 2, "least_steps": 3, "lr": 0.005, **changes}
        launch(["slots", *(f"--{key}={value}" for key, value in settings.items())])
        return tmp_path / name

    return run


def test_a_run_learns_entities_and_its_model_answers_with_them(train, split, monkeypatch, tmp_path):
    def transcribe(self, clips):
        return [[Hypothesis("Wake at 2, or 6.")] for _ in clips]

    monkeypatch.setattr(Transcriber, "transcribe", transcribe)
    run = train(least_steps=60, roughen=0, head_lr=0.02)
    results = json.loads((run / "results.json").read_text())
    assert results["inputs"]["test"] == "audio"
    assert results["inputs"]["test_text"] == "transcripts"
    assert len(read_table(run / "manifests/train.csv")) == len(SENTENCES)
    written, heard = (results["tests"][name]["slu_f1"] for name in ("test_text", "test"))
    assert (written["value"], written["n"]) == (1, 5)
    assert heard["ci95"][0] <= heard["value"] < 0.5
    found = read_table(run / "predictions_test_text.csv")["predicted_entities"]
    assert found[1] == "[person : al 's]"

    answer = Recogniser(run / "model").recognise(split["test"]["wav"][0])
    assert (answer.intent, answer.slots) == ("alarm", {"time": ["two", "six"]})
    manifest = run / "manifests/test.csv"
    assert ExternalPredictions(run / "predictions_test.csv", manifest).score["slu_f1"] == heard
    evaluation = Evaluation(run / "model", manifest, read_audible(manifest), Noise([], None, None))
    assert evaluation.write(tmp_path / "again", None, None)["tests"]["test"]["slu_f1"] == heard
    titles = [table.title for table in write_report(run)]
    assert "SLU-F1" in titles
    assert "Gap" not in titles


def test_a_stopped_run_ends_as_an_unbroken_one_does(train, split, monkeypatch, caplog):
    changes = {"text_only": "true", "roughen": 0.5, "ckpt_interval_steps": 1}
    whole, step = train("whole", **changes), ResumableBrain.fit_batch

    def fail_midway(self, batch):
        if (self.progress.epoch, self.step) == (2, 2):
            raise KeyboardInterrupt
        return step(self, batch)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        patch.setattr(ResumableBrain, "fit_batch", fail_midway)
        train("broken", **changes)
    with caplog.at_level("INFO", "slurpfood"):
        broken = train("broken", **changes)
    assert "Going on from epoch 2, step 1" in caplog.text
    for file in ("model/weights.safetensors", "model/backbone_0/weights.safetensors"):
        torch.testing.assert_close(
            load_file(broken / file), load_file(whole / file), atol=0, rtol=0
        )

    split["train"].loc[[0, 6], "entities"] = ""
    with pytest.raises(SystemExit, match="the entities of train"):
        train("whole", **changes)


def test_a_tests_annotation_is_never_read(train, split, tmp_path):
    table = pd.DataFrame({"file": split["test"]["wav"], "asr_text": ["", "<unk>", *["ring"] * 4]})
    table.to_csv(tmp_path / "asr.csv", index=False)
    run = train(hypotheses_file=tmp_path / "asr.csv", least_confidence=0)
    found = read_table(run / "predictions_test.csv")
    assert found["predicted_entities"][:2].tolist() == ["", ""]
    assert len(found[2:].drop_duplicates(["confidence", "predicted_entities"])) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="entities"), r"train\.csv has no entities"),
        (lambda rows: rows.drop(columns="transcript"), "needs a column `transcript`"),
        (lambda rows: rows.assign(entities="[time : noon]"), "is not in its transcript"),
        (lambda rows: rows.assign(entities="?"), "no entity is marked"),
    ],
)
def test_training_rows_that_cannot_be_tagged_are_refused(train, split, change, message):
    split["train"] = change(split["train"])
    with pytest.raises(SystemExit, match=message):
        train()


def test_the_recipe_is_not_exported(tmp_path):
    with pytest.raises(InputError, match="only slurpfood can run the slots recipe"):
        export_recipe("slots", tmp_path)
