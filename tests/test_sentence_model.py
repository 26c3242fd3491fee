"""The search along a grammar, the verdict on what it finds, and the model folder."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from slurpfood import Recogniser, load_audio
from slurpfood.cli import app
from slurpfood.encoders.meaning import text
from slurpfood.encoders.meaning.transcriber import Transcriber
from slurpfood.encoders.meaning.whisper_search import Decoding
from slurpfood.enrolment.sentences.grammar import parse_grammar
from slurpfood.enrolment.sentences.model import SentenceModel
from slurpfood.enrolment.sentences.search import GrammarSearch
from slurpfood.paths import ROOT
from slurpfood_prep.errors import InputError

SPEECH = ROOT / "corpora/quickstart/slurp_real/audio-380-headset.opus"
SENTENCES = """\
language: en
intents:
  lights: {data: [{sentences: ["light the {room} [at {1..20:hour}]"]}]}
  stop: {data: [{sentences: [stop, 語音]}]}
lists: {room: {values: [hall, den]}}
"""
GRAMMAR = parse_grammar(SENTENCES, Path("sentences.yaml"))


class Believer:
    """In a transcriber's place, it believes in some texts, and writes them byte by byte."""

    vocabulary = tuple(bytes([byte]) for byte in range(256))
    window_samples, device = 480_000, torch.device("cpu")

    def __init__(self, beliefs):
        self.beliefs, self.clips_heard = beliefs, 0

    def most_tokens(self, speech):
        return 40

    def decoding(self, speech):
        self.clips_heard += 1
        self.rows = [[]]
        self.first = self._after([])
        return self

    def following(self, parents, tokens):
        self.rows = [[*self.rows[row], token] for row, token in zip(parents, tokens, strict=True)]
        return torch.stack(list(map(self._after, self.rows)))

    def _after(self, row):
        weights = torch.zeros(257)
        for sentence, weight in self.beliefs.items():
            if (tokens := [*sentence.encode(), 256])[: len(row)] == row:
                weights[tokens[len(row)]] += weight
        return (weights / weights.sum()).log()


def answer(*believers, sensitivity=0.5):
    return SentenceModel(GRAMMAR, list(believers), sensitivity).recognise([load_audio(SPEECH)])[0]


# Spellings of one beginning are merged, so here, as in speech, they go on in the same way.
TEXTS = ["Stop.", "stop", "語音", "語言", "light the den", "light the hall", "light the shed"]


@given(st.dictionaries(st.sampled_from(TEXTS), st.floats(1, 9), min_size=1))
def test_the_search_sums_each_meaning_over_its_spellings(beliefs):
    found = GrammarSearch(GRAMMAR.graph, Believer.vocabulary).run(
        Believer(beliefs).decoding(None), most_tokens=40
    )
    expected = {}
    for sentence, weight in beliefs.items():
        if meaning := GRAMMAR.meaning(sentence):
            expected[meaning] = expected.get(meaning, 0) + weight / sum(beliefs.values())
    shares = {meaning: math.exp(own.log_probability) for meaning, own in found.meanings.items()}
    assert shares == pytest.approx(expected, rel=1e-4)


def test_a_misheard_word_is_mended_and_a_clear_other_word_is_refused():
    mended = answer(Believer({"Light the whole.": 0.95, "Light the hall.": 0.05}))
    assert (mended.intent, mended.slots) == ("lights", {"room": "hall"})
    beliefs = {"Light the shed.": 1, "Light the den.": 1e-3}
    refused = answer(Believer(beliefs))
    assert (refused.intent, refused.slots, refused.reason) == (None, {}, "no_match")
    assert (refused.best_guess, refused.confidence < 0.5) == ("lights", True)
    assert answer(Believer(beliefs), sensitivity=1).slots == {"room": "den"}
    assert answer(Believer({"Good morning.": 1})).best_guess is None


def test_a_number_out_of_range_is_not_taken_for_its_neighbour():
    assert answer(Believer({"Light the den at 70": 1, "Light the den at 17": 0.01})).intent is None


def test_a_sentence_that_stops_early_loses_to_one_that_covers_the_speech():
    beliefs = {"Light the den at tin": 0.9, "Light the den": 0.06, "Light the den at ten": 0.04}
    assert answer(Believer(beliefs)).slots == {"room": "den", "hour": 10}


def test_the_slower_model_is_asked_only_in_doubt():
    slower = Believer({"Light the den": 1})
    assert answer(Believer({"Light the hall": 1}), slower).slots == {"room": "hall"}
    assert slower.clips_heard == 0
    unsure = Believer({"Light the hall": 0.6, "Light the den": 0.4})
    assert answer(unsure, slower).slots == {"room": "den"}


def test_a_toss_up_between_two_meanings_is_not_confident():
    assert answer(Believer({"light the hall": 1, "light the den": 1})).confidence < 0.6


def test_sound_without_speech_is_never_searched():
    believer = Believer({"stop": 1})
    [hum] = SentenceModel(GRAMMAR, [believer]).recognise([np.sin(np.arange(16_000) / 8)])
    assert (hum.reason, hum.slots, believer.clips_heard) == ("no_speech", {}, 0)


@torch.no_grad()
def test_decoding_step_by_step_agrees_with_a_longer_prompt(tiny_meaning, monkeypatch):
    monkeypatch.setattr(text, "has_bf16", lambda device: False)
    transcriber = Transcriber.from_source(tiny_meaning["encoder_source"], "en", beams=1)
    speech, whisper = torch.from_numpy(load_audio(SPEECH)), transcriber.working_model()
    decoding = transcriber.decoding(speech)
    decoding.following([0, 0], [5, 6])
    stepped = decoding.following([1, 0], [7, 8])[0]
    at_once = Decoding(
        whisper, transcriber._encode(whisper, speech), [257, 258, 260, 261, 6, 7], 256
    )
    torch.testing.assert_close(stepped, at_once.first, atol=1e-4, rtol=0)
    tokens = transcriber.tokenizer.encode("é 語").ids
    assert b"".join(transcriber.vocabulary[token] for token in tokens).decode().strip() == "é 語"


def slurpfood(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_folder_is_complete_and_checked(tiny_meaning, tmp_path):
    file, model = tmp_path / "Sentences.YML", tmp_path / "model"
    source = shutil.copytree(tiny_meaning["encoder_source"], tmp_path / "whisper")
    file.write_text(SENTENCES, "utf-8")
    assert "lights: hour, room" in slurpfood("enroll", file, model, "--recogniser", source)
    weights = Transcriber.from_source(source, "en", beams=1).state_dict()
    shutil.rmtree(source)
    file.unlink()

    recogniser = Recogniser(model)
    assert recogniser.labels == ["lights", "stop"]
    torch.testing.assert_close(recogniser._model.transcribers[0].state_dict(), weights)
    assert {"intent", "confidence", "slots"} < set(json.loads(slurpfood("predict", model, SPEECH)))
    (model / "grammar.yaml").write_text(SENTENCES.replace("den", "shed"), "utf-8")
    with pytest.raises(InputError, match=r"grammar\.yaml does not match its checksum"):
        Recogniser(model)


def test_an_unknown_language_is_named_before_anything_is_fetched(tmp_path):
    (tmp_path / "s.yaml").write_text(SENTENCES.replace(": en", ": english"), "utf-8")
    with pytest.raises(InputError, match="line 1: Whisper has no language 'english'"):
        slurpfood("enroll", tmp_path / "s.yaml", tmp_path / "model", "--recogniser", "./absent")
    assert not (tmp_path / "model").exists()
