"""The recipe with transcripts, ready hypotheses, rooms, priors and held-out dev sets."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from slurpfood.audio import load_audio
from slurpfood.config.experiment import Experiment
from slurpfood.config.launch import launch
from slurpfood.encoders.meaning.transcriber import Transcriber
from slurpfood.models.intent import IntentModel
from slurpfood.models.labels import Labels
from slurpfood.models.pooling import MeanPooling
from slurpfood.paths import shipped
from slurpfood.training.examples import Examples
from slurpfood.training.selection import hold_out
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.prepare import build_split
from slurpfood_prep.tables import read_table

SIZES = {"train": 16, "dev": 4, "test": 5}


@pytest.fixture(scope="module")
def whole_split():
    return build_split("original", shipped("corpora/quickstart"))[0]


@pytest.fixture
def split(whole_split):
    scenarios = sorted(set(whole_split["train"]["scenario"]))[:2]
    return {
        name: rows[rows["scenario"].isin(scenarios)].sample(SIZES[name], random_state=0)
        for name, rows in whole_split.items()
    }


@pytest.fixture
def train(split, tiny_meaning, tmp_path):
    def run(name="run", encoder=tiny_meaning, **changes):
        for subset, rows in split.items():
            write_manifest(rows, tmp_path / "manifests" / f"{subset}.csv")
        folders = {"manifests": "manifests", "cache_folder": "cache", "output_folder": name}
        settings = {key: tmp_path / folder for key, folder in folders.items()}
        settings |= {"device": "cpu", "number_of_epochs": 2, **encoder, **changes}
        launch(["original", *(f"--{key}={value}" for key, value in settings.items())])
        return tmp_path / name

    return run


@pytest.fixture
def transcribed(monkeypatch):
    """Every clip that reaches the recogniser."""
    clips, original = [], Transcriber.front_end_batch
    monkeypatch.setattr(
        Transcriber, "front_end_batch", lambda self, new: clips.extend(new) or original(self, new)
    )
    return clips


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def confidences(folder):
    return read_table(folder / "predictions_test.csv")["confidence"].astype(float).tolist()


def test_only_dev_and_test_are_heard_and_only_once(train, split, transcribed):
    split["train"]["wav"] += ".missing"
    first = train()
    inputs = {"train": "transcripts", "dev": "transcripts", "test": "audio"}
    assert results_of(first)["inputs"] == inputs
    split["test"]["transcript"] = "words that were not said"
    assert confidences(train("again")) == confidences(first)
    assert confidences(train("best only", hypotheses=1)) != confidences(first)
    assert len(transcribed) == SIZES["dev"] + SIZES["test"]


def test_the_saved_model_answers_as_the_run_did(train, split):
    run = train()
    clips = [load_audio(path) for path in split["test"]["wav"]]
    likeliest = IntentModel.load(run / "model").log_probabilities(clips).exp().amax(1)
    assert likeliest.tolist() == pytest.approx(confidences(run), abs=1e-3)


def test_the_saved_model_accepts_the_audio_of_right_dev_answers(train, split):
    model = IntentModel.load(train() / "model")
    answers = model.recognise([load_audio(path) for path in split["dev"]["wav"]])
    pairs = zip(answers, split["dev"]["scenario"], strict=True)
    assert {answer.reason for answer, label in pairs if answer.best_guess == label} == {None}


def test_predictions_come_with_their_hypotheses(train, split):
    run = train()
    clips = [torch.from_numpy(load_audio(path)) for path in split["test"]["wav"]]
    n_bests = IntentModel.load(run / "model").backbone.transcriber.transcribe(clips)
    written = pd.read_csv(run / "predictions_test.csv", keep_default_na=False)
    assert written["hypothesis"].tolist() == [n_best[0].text for n_best in n_bests]


def test_the_ngram_baseline_shares_the_recogniser_s_cache(train, split, tiny_meaning, transcribed):
    train()
    run = train("ngrams", {"encoder": "ngrams", "encoder_source": tiny_meaning["encoder_source"]})
    assert len(transcribed) == SIZES["dev"] + SIZES["test"]
    clips = [load_audio(path) for path in split["test"]["wav"]]
    likeliest = IntentModel.load(run / "model").log_probabilities(clips).exp().amax(1)
    assert likeliest.tolist() == pytest.approx(confidences(run), abs=1e-3)


def test_a_few_orders_teach_pairings_that_they_lack(train, split, tmp_path):
    drinks, sizes = ["latte", "mocha", "cocoa"], ["small", "large", "eight ounce"]
    openings = ["can i have a", "make me a", "i want a", "brew a"]
    orders = pd.DataFrame(product(drinks, sizes, openings), columns=["drink", "size", "opening"])
    orders["transcript"] = orders["opening"] + " " + orders["size"] + " " + orders["drink"]
    orders = orders.assign(ID=orders["transcript"], wav=orders["transcript"] + ".wav", duration=1)
    is_new = orders["drink"].map(drinks.index) == orders["size"].map(sizes.index)
    is_dev = orders["opening"] == openings[0]
    split |= {"train": orders[~is_new & ~is_dev], "dev": orders[~is_new & is_dev]}
    split["test"] = orders[is_new]
    table = tmp_path / "asr.csv"
    misheard = orders["transcript"].str.replace("latte", "latter")
    pd.DataFrame({"file": orders["wav"], "asr_text": misheard}).to_csv(table, index=False)
    run = train(target="drink+size", hypotheses_file=table, number_of_epochs=10, name_prior=0)
    assert results_of(run)["tests"]["test"]["accuracy"] == 1
    assert min(confidences(run)) > 0.5


def test_a_subset_that_lacks_a_transcript_is_heard(train, split, transcribed):
    split["dev"].iloc[0, split["dev"].columns.get_loc("transcript")] = ""
    assert list(results_of(train())["inputs"].values()) == ["transcripts", "audio", "audio"]
    assert set(results_of(train("audio", from_transcripts=False))["inputs"].values()) == {"audio"}
    assert len(transcribed) == sum(SIZES.values())


def test_ready_hypotheses_need_no_audio(train, split, transcribed, tmp_path):
    split["dev"] = split["test"].assign(ID="dev " + split["test"]["ID"])
    split["test"]["wav"] = [f"/absent/{number}/1.wav" for number in range(SIZES["test"])]
    rows = [f"{n}\\1.wav;{words.upper()}!" for n, words in enumerate(split["test"]["transcript"])]
    table = tmp_path / "asr.csv"
    table.write_text("\n".join(["File;ASR text", *rows]))
    run = train(hypotheses_file=table)
    assert results_of(run)["inputs"]["test"] == "hypotheses"
    as_dev = read_table(train("dev", score_on="dev") / "predictions_dev.csv")
    assert confidences(run) == as_dev["confidence"].astype(float).tolist()
    assert not transcribed
    assert "from hypotheses" in (run / "model" / "README.md").read_text()

    table.write_text("\n".join(["file;asr_text", *rows[1:]]))
    with pytest.raises(SystemExit, match=r"has no row for /absent/0/1\.wav"):
        train("incomplete", hypotheses_file=table)
    table.write_text("file,asr_text\n1.wav,wake me")
    with pytest.raises(SystemExit, match="add its folder"):
        train("ambiguous", hypotheses_file=table)
    with pytest.raises(SystemExit, match="augment changes the audio"):
        train("augmented", hypotheses_file=table, augment=True)


def test_the_penalty_holds_the_heads_at_the_labels_names(train):
    def distance(name, penalty):
        run = train(name, head_penalty=penalty, number_of_epochs=1, batch_size=1, name_prior=5)
        model = IntentModel.load(run / "model")
        directions = model.heads.linear.weight * model.heads.scale
        names = model.backbone.embed_texts(model.labels)
        return (directions - 5 * names)[:, : model.heads.dense].norm()

    assert distance("held", 100) < distance("free", 0) / 3


def test_the_name_prior_needs_an_encoder_that_reads(train, tiny_source):
    with pytest.raises(SystemExit, match="name_prior needs"):
        train(encoder={"encoder": "wavlm", "encoder_source": tiny_source("wavlm")}, name_prior=1)


@pytest.mark.parametrize("frozen_layers", [0, "all"])
def test_a_training_row_meets_every_transform_and_a_test_row_none(
    split, tiny_source, tmp_path, frozen_layers
):
    settings = {"encoder_source": tiny_source("wavlm"), "frozen_layers": frozen_layers}
    settings |= {"cache_folder": tmp_path, "augment": True}
    hparams = Experiment.from_arguments(
        ["mic", *(f"--{k}={v}" for k, v in settings.items())]
    ).load()
    backbone, labels = hparams["backbone"], Labels.of_split("scenario", split)
    model = IntentModel(backbone, MeanPooling(), labels)
    sources = hparams["sources"](split, backbone, hparams)

    def ways_heard(name):
        examples = Examples(split[name][:1], model, sources[name])
        batches = [next(examples.batches([np.array([0])], epoch)) for epoch in range(6)]
        return len({batch.features.numpy().tobytes() for batch in batches})

    assert (ways_heard("train"), ways_heard("test")) == (3, 1)


def test_augmenting_meaning_trains_from_audio(train, transcribed):
    assert results_of(train(augment=True, augment_copies=1))["inputs"]["train"] == "audio"
    assert len(transcribed) == 2 * (SIZES["train"] + SIZES["dev"]) + SIZES["test"]


def test_selection_sees_new_intents_and_no_test_set(train):
    run = train(hold_out="intent", score_on="dev")
    kept, held = (read_table(run / "manifests" / f"{name}.csv") for name in ("train", "dev"))
    assert not set(kept["intent"]) & set(held["intent"])
    assert list(results_of(run)["tests"]) == ["dev"]
    assert not list(run.rglob("*test*.csv"))


rows = st.lists(st.tuples(*[st.sampled_from(values) for values in ("ab", "pqrst", "vwxyz")]))


@given(rows.filter(lambda rows: len(rows) > 5), st.sampled_from(["intent", "speaker"]))
def test_held_out_groups_are_whole_and_every_class_is_still_trained(rows, column):
    table = pd.DataFrame(rows, columns=["scenario", "action", "speaker"])
    table = table.assign(intent=table["scenario"] + table["action"], wav=table.index.astype(str))
    try:
        dealt = hold_out(
            {"train": table[2:], "dev": table[:2], "test": table}, column, "scenario", 0
        )
    except InputError:
        assume(False)
    assert not set(dealt["train"][column]) & set(dealt["dev"][column])
    assert set(dealt["train"]["scenario"]) == set(table["scenario"])
    assert sorted([*dealt["train"]["wav"], *dealt["dev"]["wav"]]) == sorted(table["wav"])
    assert dealt["test"] is table


def test_a_held_out_speaker_s_sentences_are_new_too():
    table = pd.DataFrame({"speaker": list("xxyy"), "transcript": ["hi", "up", "hi", "down"]})
    table = table.assign(intent="any", wav=list("abcd"))
    dev = hold_out({"train": table[:3], "dev": table[3:]}, "speaker", "intent", 0)["dev"]
    assert dev["transcript"].tolist() in (["up"], ["down"])


def test_impossible_hold_outs_are_refused(split):
    with pytest.raises(InputError, match="No intent can be held out"):
        hold_out(split, "intent", "intent", 0)
    with pytest.raises(InputError, match="needs a room in every row"):
        hold_out(split, "room", "intent", 0)


def test_balance_evens_out_labels_and_the_intents_within_them():
    table = pd.DataFrame({"scenario": list("aaaab"), "intent": list("pppqr")})
    weights = Labels.of_split("scenario", {"train": table}).balanced_weights(table)
    assert weights.tolist() == pytest.approx([5 / 12] * 3 + [5 / 4, 5 / 2])
