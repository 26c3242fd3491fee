"""A speech recogniser: a clip in, its likeliest transcripts out."""

import functools
import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load, save
from tokenizers import Tokenizer
from torch import Tensor
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel
from transformers.convert_slow_tokenizer import bytes_to_unicode

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.hub import load_pretrained, model_folder
from slurpfood.encoders.meaning.text import (
    TOKENIZER_FILE,
    TextModel,
    pretrained_tokenizer,
    read_tokenizer,
)
from slurpfood.encoders.meaning.whisper_encoder import EncodedClip, Silence, ThinnedSilence, encode
from slurpfood.encoders.meaning.whisper_search import Decoding, Searched, beam_search
from slurpfood.encoders.precision import exact_inference
from slurpfood.encoders.pretrained import architecture
from slurpfood.paths import sample_speech
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json

GENERATION_FILE = "generation_config.json"
SILENCE_FILE = "silence.safetensors"
ENGLISH_ONLY_END = 50256  # the id of <|endoftext|> in the vocabulary of the .en models
FRAME_SAMPLES = 320
SECONDS_AT_ONCE = 45  # bounds the memory of a search
# A cap on what a clip may say, which stops a hypothesis that repeats itself.
SPARE_TOKENS = 8
ENGLISH_TOKENS_PER_SECOND = 8
OTHER_TOKENS_PER_SECOND = 24  # some scripts take a token for each byte


class Hypothesis(NamedTuple):
    text: str
    log_probability: float = 0.0
    in_language: float = 1.0  # the probability that the clip is in the recogniser's language


NBest = list[Hypothesis]  # the likeliest first


def to_cache_entry(n_best: NBest) -> Tensor:
    """The cache holds only tensors, so there an n-best list is the bytes of its JSON.

    Examples
    --------
    >>> from_cache_entry(to_cache_entry([Hypothesis("déjà vu", -1.5)]))
    [Hypothesis(text='déjà vu', log_probability=-1.5, in_language=1.0)]
    """
    return torch.tensor(list(json.dumps(n_best).encode()), dtype=torch.uint8)


def from_cache_entry(entry: Tensor) -> NBest:
    return [Hypothesis(*fields) for fields in json.loads(entry.numpy().tobytes())]


class Transcriber(TextModel, Backbone):
    """Whisper with a beam search. As a backbone's front end, it lets the cache keep its hypotheses.

    Parameters
    ----------
    model, tokenizer
        A `transformers.WhisperModel` and its tokenizer.
    prompt : list of str
        The tokens that start every hypothesis, which name the language.
    banned : list of int
        The ids of tokens that are not speech.
    beams : int
        How many hypotheses a clip gets.
    """

    def __init__(
        self, model: Any, tokenizer: Tokenizer, prompt: list[str], banned: list[int], beams: int
    ) -> None:
        super().__init__(model, tokenizer)
        self.prompt, self.banned, self.beams = prompt, banned, beams
        self.spectrogram = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
        self.window_samples = model.config.max_source_positions * FRAME_SAMPLES
        self.has_silence = True  # not so in the first models that were saved

    @classmethod
    def from_source(cls, source: str | Path, language: str, beams: int) -> Self:
        """Load a Whisper model by its hub name or folder."""
        folder = model_folder(source, needs=[TOKENIZER_FILE, GENERATION_FILE])
        config = read_json(folder / "config.json")
        if (kind := config.get("model_type")) != "whisper":
            raise InputError(f"the recogniser {source} is a {kind} model, not Whisper")
        has_own = (folder / GENERATION_FILE).is_file()
        generation = read_json(folder / GENERATION_FILE) if has_own else config
        tokenizer = pretrained_tokenizer(folder)
        languages = _languages(generation, tokenizer)
        known = languages or ["en"]
        if language not in known:
            raise InputError(f"{source} has no language {language!r}, only {', '.join(known)}")
        task = [f"<|{language}|>", "<|transcribe|>"] if languages else []
        prompt = ["<|startoftranscript|>", *task, "<|notimestamps|>"]
        banned = generation.get("suppress_tokens") or []
        model = load_pretrained(WhisperModel, folder)
        return cls(model, tokenizer, prompt, banned, beams)

    @classmethod
    def rebuild(cls, settings: dict[str, Any], folder: Path) -> Self:
        with torch.device("meta"):  # drawing weights that will be replaced takes seconds
            model = WhisperModel(WhisperConfig(**architecture(settings["config"])))
        model = model.bfloat16().to_empty(device="cpu")
        options = [settings[key] for key in ("prompt", "banned", "beams")]
        transcriber = cls(model, read_tokenizer(folder), *options)
        transcriber.has_silence = settings.get("has_silence", False)
        if transcriber.has_silence:
            transcriber.silence = Silence(**load((folder / SILENCE_FILE).read_bytes()))
        return transcriber

    def save_files(self, folder: Path) -> None:
        super().save_files(folder)
        if self.has_silence:
            (folder / SILENCE_FILE).write_bytes(save(vars(self.silence)))

    @functools.cached_property
    def silence(self) -> Silence | ThinnedSilence:
        """Saved with a model, which then gives its first answer seconds sooner."""
        if not self.has_silence:
            return ThinnedSilence(self.model.config.encoder_layers)
        speech = torch.from_numpy(load_audio(*sample_speech(1))[:SAMPLE_RATE])
        with exact_inference(self.device):
            mel = self._mel(speech, self.window_samples)
            spoken_frames = len(speech) // FRAME_SAMPLES + Silence.pause_frames
            return Silence.after(self.working_model(), mel, spoken_frames)

    def settings(self) -> dict[str, Any]:
        own = {"prompt": self.prompt, "banned": self.banned, "beams": self.beams}
        return super().settings() | own | {"has_silence": self.has_silence}

    def front_end(self, clip: Tensor) -> Tensor:
        return self.front_end_batch([clip])[0]

    def front_end_batch(self, clips: Sequence[Tensor]) -> list[Tensor]:
        return list(map(to_cache_entry, self.transcribe(clips)))

    def transcribe(self, clips: Sequence[Tensor]) -> list[NBest]:
        windows = [clip.tensor_split(math.ceil(len(clip) / self.window_samples)) for clip in clips]
        groups = _groups([window for parts in windows for window in parts])
        found = chain.from_iterable(map(self._decode, groups))
        return [_join([next(found) for _ in parts]) for parts in windows]

    def decoding(self, window: Tensor) -> Decoding:
        """Hear at most `window_samples`, and leave the search to the caller."""
        whisper, prompt = self.working_model(), list(map(self._token_id, self.prompt))
        return Decoding(whisper, self._encode(whisper, window), prompt, len(self.vocabulary))

    @functools.cached_property
    def vocabulary(self) -> list[bytes]:
        """What each token before <|endoftext|> writes, which may be part of a character."""
        byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
        tokens = map(self.tokenizer.id_to_token, range(self._token_id("<|endoftext|>")))
        return [bytes(map(byte_of.__getitem__, token or "")) for token in tokens]

    def most_tokens(self, window: Tensor) -> int:
        is_english = "<|en|>" in self.prompt or "<|transcribe|>" not in self.prompt
        rate = ENGLISH_TOKENS_PER_SECOND if is_english else OTHER_TOKENS_PER_SECOND
        room = self.model.config.max_target_positions - len(self.prompt)
        return min(SPARE_TOKENS + len(window) * rate // SAMPLE_RATE, room)

    def _token_id(self, token: str) -> int:
        if (number := self.tokenizer.token_to_id(token)) is None:
            raise InputError(f"The recogniser's tokenizer has no {token}")
        return number

    def _decode(self, windows: list[Tensor]) -> list[NBest]:
        whisper, end = self.working_model(), self._token_id("<|endoftext|>")
        special = range(end + 1, whisper.config.vocab_size)
        encoded = [self._encode(whisper, window) for window in windows]
        found = beam_search(
            whisper,
            encoded,
            prompt=[self._token_id(token) for token in self.prompt],
            banned=torch.tensor([*self.banned, *special], device=self.device),
            end=end,
            most_tokens=[self.most_tokens(window) for window in windows],
            beams=self.beams,
        )
        return list(map(self._n_best, found))

    def _n_best(self, found: Searched) -> NBest:
        in_language = 1.0
        if "<|transcribe|>" in self.prompt:  # Whisper's own guess, where the prompt names one
            in_language = float(found.opening_logits.softmax(0)[self._token_id(self.prompt[1])])
        return [
            Hypothesis(self.tokenizer.decode(tokens).strip(), log_probability, in_language)
            for tokens, log_probability, _ in found.beams
        ]

    def _encode(self, whisper: Any, window: Tensor) -> EncodedClip:
        frames = len(window) // FRAME_SAMPLES + self.silence.pause_frames
        samples = min(frames * FRAME_SAMPLES, self.window_samples)
        return encode(whisper, self._mel(window, samples), self.silence)

    def _mel(self, window: Tensor, padded_to: int) -> Tensor:
        mel = self.spectrogram(
            window.cpu().numpy(),
            sampling_rate=SAMPLE_RATE,
            max_length=padded_to,
            return_tensors="pt",
        )
        return mel.input_features[0].to(self.device)


def _languages(generation: dict[str, Any], tokenizer: Tokenizer) -> list[str]:
    """Those that a prompt can name. An English-only model has their tokens, but takes none."""
    has_english_vocabulary = tokenizer.token_to_id("<|endoftext|>") == ENGLISH_ONLY_END
    if not generation.get("is_multilingual", not has_english_vocabulary):
        return []
    added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
    tokens = generation.get("lang_to_id") or filter(
        re.compile(r"<\|[a-z]{2,3}\|>").fullmatch, added
    )
    return [token.strip("<|>") for token in tokens]


def _groups(windows: list[Tensor]) -> Iterator[list[Tensor]]:
    group: list[Tensor] = []
    for window in windows:
        if sum(map(len, group)) >= SECONDS_AT_ONCE * SAMPLE_RATE:
            yield group
            group = []
        group.append(window)
    yield group


def _join(windows: list[NBest]) -> NBest:
    """The hypotheses of a clip that took several windows, joined rank by rank."""
    return [
        Hypothesis(" ".join(texts), sum(scores), max(in_language))
        for texts, scores, in_language in (
            zip(*rank, strict=True) for rank in zip(*windows, strict=True)
        )
    ]
