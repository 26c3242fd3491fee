"""The meaning encoder's parts, against transformers' own models."""

import json
import math
import shutil
import zlib
from unittest.mock import patch

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from slurpfood.encoders.meaning import eight_bits, text, whisper_encoder
from slurpfood.encoders.meaning.backbone import MeaningBackbone, embed
from slurpfood.encoders.meaning.ngrams import ngram_indicators
from slurpfood.encoders.meaning.sentences import SentenceEncoder
from slurpfood.encoders.meaning.transcriber import Hypothesis, Transcriber
from slurpfood.encoders.meaning.whisper_encoder import Silence, encode
from slurpfood.encoders.meaning.whisper_search import Decoding, beam_search
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError

END, PROMPT = 256, [257, 258, 260, 261]
BANNED = torch.tensor([*range(2, END), *range(END + 1, 262)])  # so that some hypotheses end early


def noise(seconds, level=0.1):
    samples = int(seconds * 16_000)
    return level * torch.randn(samples, generator=torch.Generator().manual_seed(samples))


def mel_of(clip, **options):
    extractor = transformers.WhisperFeatureExtractor()
    return extractor(clip.numpy(), sampling_rate=16_000, return_tensors="pt", **options)[
        "input_features"
    ]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def whisper(tiny_meaning):
    return transformers.WhisperModel.from_pretrained(tiny_meaning["encoder_source"])


@pytest.fixture(scope="module")
def transcriber(tiny_meaning):
    return Transcriber.from_source(tiny_meaning["encoder_source"], "en", beams=3)


def log_probability(whisper, clip, tokens):
    """By transformers, with the clip padded to 30 s."""
    states = whisper(mel_of(clip), decoder_input_ids=torch.tensor([PROMPT + tokens[:-1]]))[0][0]
    logits = states[len(PROMPT) - 1 :] @ whisper.decoder.embed_tokens.weight.T
    steps = logits.index_fill(1, BANNED, -math.inf).log_softmax(1)
    return steps[range(len(tokens)), tokens].sum().item()


def encoded_exactly(whisper, clip):
    """Beside the silence that follows this very clip."""
    silence = Silence.after(whisper, mel_of(clip)[0], spoken_frames=78)
    return encode(whisper, mel_of(clip, max_length=80 * 320)[0], silence)


@pytest.mark.parametrize("groups", [32, 1500])
def test_the_search_scores_hypotheses_as_whisper_does(whisper, monkeypatch, groups):
    monkeypatch.setattr(whisper_encoder, "SILENCE_GROUPS", groups)
    if groups < 1500:  # grouping is exact where there are no more kinds of silent frame
        positions = whisper.encoder.embed_positions.weight
        positions[78:] = positions[78 + torch.arange(1500 - 78) ** 2 % 13]
    clips = [noise(1), noise(0.7)]
    encoded = [encoded_exactly(whisper, clip) for clip in clips]
    found = beam_search(whisper, encoded, PROMPT, BANNED, END, most_tokens=[7, 3], beams=4)
    assert any(len(beam.tokens) < 7 for beam in found[0].beams)
    for clip, (beams, _) in zip(clips, found, strict=True):
        scores = [beam.log_probability for beam in beams]
        assert len({tuple(beam.tokens) for beam in beams}) == 4
        assert scores == sorted(scores, reverse=True)
        expected = [log_probability(whisper, clip, beam.tokens) for beam in beams]
        assert scores == pytest.approx(expected, abs=2e-3)


def test_a_saved_recogniser_has_its_silence_ready(transcriber, tmp_path):
    transcriber.save_files(tmp_path)
    with patch.object(Silence, "after", None):
        silence = Transcriber.rebuild(transcriber.settings(), tmp_path).silence
    torch.testing.assert_close(vars(silence), vars(transcriber.silence))


@pytest.fixture
def in_eight_bits(monkeypatch):
    """Even the products of tiny models."""
    monkeypatch.setattr(text, "has_bf16", lambda device: False)
    monkeypatch.setattr(eight_bits, "FEWEST_WEIGHTS", 0)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 40), st.floats(-4, 4))
@settings(max_examples=20, deadline=None, derandomize=True)
def test_eight_bits_give_each_row_its_own_product(inputs, outputs, count, shift):
    torch.manual_seed(0)
    weight, bias = torch.randn(outputs, inputs), torch.randn(outputs)
    rows = (torch.randn(count, inputs) + shift) * torch.logspace(-3, 3, count)[:, None]
    rows[count // 2] = 0
    linear = eight_bits.EightBitLinear(weight, bias)
    with patch.object(torch, "get_num_threads", return_value=2):
        together = linear(rows)
    assert torch.equal(together, torch.stack([linear(row) for row in rows]))
    error = (together - (rows @ weight.T + bias)).abs()
    assert (error <= 0.03 * rows.norm(dim=1, keepdim=True) * weight.abs().amax(1) + 1e-6).all()


def test_eight_bits_do_not_overflow_at_their_limits():
    linear = eight_bits.EightBitLinear(torch.tensor([[1.0], [-1.0]]).expand(2, 64))
    assert linear(torch.ones(64)).tolist() == pytest.approx([64, -64])


def test_eight_bits_change_a_recogniser_little(tiny_meaning, whisper, in_eight_bits):
    transcriber, clip = Transcriber.from_source(tiny_meaning["encoder_source"], "en", 1), noise(1)
    first = [
        Decoding(model, transcriber._encode(model, clip), PROMPT, END).first
        for model in (transcriber.working_model(), whisper)
    ]
    assert 0 < (first[0] - first[1]).std() < 0.05 * first[1].std()


def scores_of(n_best):
    return {one.text: one.log_probability for one in n_best}


def test_the_language_is_as_likely_as_whisper_finds_it(transcriber):
    clip, whisper = noise(30), transcriber.working_model()
    start, english = map(transcriber.tokenizer.token_to_id, transcriber.prompt[:2])
    states = whisper(mel_of(clip).to(whisper.dtype), decoder_input_ids=torch.tensor([[start]]))[0]
    expected = (states[0, 0] @ whisper.decoder.embed_tokens.weight.T).float().softmax(0)[english]
    ((best, *_),) = transcriber.transcribe([clip])
    assert best.in_language == pytest.approx(float(expected), rel=0.02)


def test_hypotheses_do_not_depend_on_batch_mates(transcriber, monkeypatch):
    quiet = noise(1, level=0.001)
    (alone,) = transcriber.transcribe([quiet])
    beside = transcriber.transcribe([noise(10, level=0.9), quiet])[1]
    assert scores_of(beside) == pytest.approx(scores_of(alone), abs=1e-3)
    monkeypatch.setattr("slurpfood.encoders.meaning.transcriber.SECONDS_AT_ONCE", 0.5)
    beside = transcriber.transcribe([noise(0.6), quiet])[1]
    assert scores_of(beside) == pytest.approx(scores_of(alone), abs=1e-3)


def test_a_clip_over_30_seconds_is_heard_to_its_end(transcriber):
    clip = noise(31)
    whole, *halves = transcriber.transcribe([clip, *clip.chunk(2)])
    assert whole[0][0] == f"{halves[0][0][0]} {halves[1][0][0]}"


@pytest.mark.parametrize("seconds", [0.025, 29.43, 29.45, 30])
def test_clips_at_the_window_s_edges_are_transcribed(tiny_meaning, seconds):
    transcriber = Transcriber.from_source(tiny_meaning["encoder_source"], "en", beams=1)
    (best,) = transcriber.transcribe([noise(seconds)])[0]
    assert -math.inf < best.log_probability < 0


@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_the_backbone_keeps_the_rules(tiny_meaning, monkeypatch, in_eight_bits, has_bfloat16):
    monkeypatch.setattr(text, "has_bf16", lambda device: has_bfloat16)
    readers = [tiny_meaning["sentence_encoders"]] * 2
    backbone = MeaningBackbone.from_sources(tiny_meaning["encoder_source"], readers, "fi", 2, 64)
    identity = backbone.identity()
    check_backbone(backbone)
    assert backbone.is_frozen
    assert backbone.identity() == identity


@pytest.mark.parametrize(
    ("pooling", "is_mean"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, True),
        ({"pooling_mode_cls_token": True}, False),
        ({"pooling_mode": "mean"}, True),
    ],
)
def test_a_sentence_is_pooled_as_its_model_asks(tiny_meaning, tmp_path, pooling, is_mean):
    folder = shutil.copytree(tiny_meaning["sentence_encoders"], tmp_path / "reader")
    (folder / "pool/config.json").write_text(json.dumps(pooling))
    reader = SentenceEncoder.from_source(folder)
    bert = transformers.AutoModel.from_pretrained(folder)
    states = bert(torch.tensor([reader.tokens("wake me")]))[0][0]
    expected = states.mean(0) if is_mean else states[0]
    vector = reader.encode(["a much longer sentence " * 50, "wake me", ""])[1]
    torch.testing.assert_close(vector, expected / expected.norm(), atol=0.01, rtol=0)


def test_likelier_hypotheses_weigh_more_whatever_their_case():
    def one_hot(texts):
        return torch.eye(2)[[["on", "off"].index(words) for words in texts]]

    n_best = [Hypothesis("On.", -1), Hypothesis("on", -1), Hypothesis("Off!", -1 - 2 * math.log(3))]
    vector, ngrams = embed([n_best], [one_hot], 512)[0].split([2, 512])
    assert vector[0] / vector[1] == pytest.approx(6)
    assert vector.norm() == pytest.approx(1)
    on, off = ngram_indicators(["on", "off"], 512)
    torch.testing.assert_close(ngrams, (6 * on + off) / 7)


def test_ngrams_are_hashed_as_stored_models_expect():
    nothing, word = ngram_indicators(["", "茶"], 4096)
    assert not nothing.any()
    assert word.nonzero().tolist() == [[zlib.crc32(" 茶 ".encode()) % 4096]]


def test_ngrams_alone_keep_the_rules(tiny_meaning):
    backbone = MeaningBackbone.from_sources(tiny_meaning["encoder_source"], ngram_buckets=64)
    check_backbone(backbone)
    with pytest.raises(InputError, match="name_prior needs"):
        backbone.embed_texts(["alarm"])


@pytest.fixture
def older(tiny_meaning, tmp_path):
    return shutil.copytree(tiny_meaning["encoder_source"], tmp_path / "older")


@pytest.mark.parametrize("generation", [{"suppress_tokens": [0, 1]}, None])
def test_a_multilingual_whisper_needs_no_list_of_its_languages(older, transcriber, generation):
    (older / "generation_config.json").unlink()
    if generation:
        (older / "generation_config.json").write_text(json.dumps(generation))
    assert Transcriber.from_source(older, "en", 1).prompt == transcriber.prompt
    assert "<|fi|>" in Transcriber.from_source(older, "fi", 1).prompt


@pytest.mark.parametrize("generation", [{"is_multilingual": False}, {}])
def test_an_english_only_whisper_is_told_no_language(older, monkeypatch, generation):
    if not generation:
        monkeypatch.setattr("slurpfood.encoders.meaning.transcriber.ENGLISH_ONLY_END", END)
    (older / "generation_config.json").write_text(json.dumps(generation))
    prompt = Transcriber.from_source(older, "en", 1).prompt
    assert prompt == ["<|startoftranscript|>", "<|notimestamps|>"]


def test_a_whisper_with_only_a_vocabulary_and_merges_says_the_same(older, transcriber):
    (older / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="tokenizer"):
        Transcriber.from_source(older, "en", 3)
    transcriber.tokenizer.model.save(str(older))
    added = transcriber.tokenizer.get_added_tokens_decoder()
    (older / "added_tokens.json").write_text(json.dumps({t.content: n for n, t in added.items()}))
    found = Transcriber.from_source(older, "en", 3).transcribe([noise(1)])
    assert found == transcriber.transcribe([noise(1)])


def test_wrong_models_are_named(tiny_meaning):
    whisper, reader = tiny_meaning["encoder_source"], tiny_meaning["sentence_encoders"]
    with pytest.raises(InputError, match="no language 'english', only en, fi"):
        MeaningBackbone.from_sources(whisper, [reader], "english")
    with pytest.raises(InputError, match="bert model, not Whisper"):
        MeaningBackbone.from_sources(reader, [reader])
    with pytest.raises(InputError, match="not a sentence-transformers model"):
        MeaningBackbone.from_sources(whisper, [whisper])
    with pytest.raises(InputError, match="hypotheses is 0"):
        MeaningBackbone.from_sources(whisper, [reader], hypotheses=0)
    with pytest.raises(InputError, match="sentence_encoders must name a model"):
        MeaningBackbone.from_sources(whisper, [])
