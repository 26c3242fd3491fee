"""Our Whisper beside faster-whisper in int8, with five beams, one clip at a time on one thread.

python benchmarks/transcription.py [--quick] [--corpus speechocean762] [--words 3000]

Speed is CPU time, taken in turns, on the corpus's speech cut to 2 s and to 8 s. Word errors are
counted on its sentences, drawn at random. faster-whisper gets its quickest settings: a known
language, no timestamps and no second tries. It is no dependency: `pip install faster-whisper`.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import numpy as np
import torch
import typer
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from rapidfuzz.distance import Levenshtein

from corpora import corpus_folder
from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.audio.speech import SpeechOnly
from slurpfood.console import plain_errors, progress_bar
from slurpfood.encoders.hub import model_folder
from slurpfood.encoders.meaning.backbone import FEWEST_BEAMS
from slurpfood.encoders.meaning.text import TOKENIZER_FILE
from slurpfood.encoders.meaning.transcriber import Transcriber
from slurpfood.statistics import difference_interval
from slurpfood_prep.words import words_of

SECONDS = (2, 8)
QUICK_CLIPS, QUICK_WORDS = 5, 60

Transcribe = Callable[[np.ndarray], str]


class Sentence(NamedTuple):
    path: Path
    words: list[str]

    @property
    def speaker(self) -> str:
        return self.path.parent.name


def our_system(source: str) -> Transcribe:
    transcriber = Transcriber.from_source(source, "en", FEWEST_BEAMS)
    return lambda clip: transcriber.transcribe([torch.from_numpy(clip)])[0][0].text


def their_system(source: str) -> Transcribe:
    converter = TransformersConverter(str(model_folder(source)), copy_files=[TOKENIZER_FILE])
    with TemporaryDirectory() as scratch:
        converted = converter.convert(f"{scratch}/model", quantization="int8")
        model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=1)

    def transcribe(clip: np.ndarray) -> str:
        segments, _ = model.transcribe(
            clip, "en", beam_size=FEWEST_BEAMS, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return transcribe


def shuffled_sentences(folder: Path, subset: str) -> list[Sentence]:
    texts, paths = (
        dict(line.split(maxsplit=1) for line in (folder / subset / name).read_text().splitlines())
        for name in ("text", "wav.scp")
    )
    names = np.random.default_rng(0).permutation(sorted(texts))
    return [Sentence(folder / paths[name], words_of(texts[name], "en")) for name in names]


def stretches(sentences: list[Sentence], seconds: int) -> Iterator[np.ndarray]:
    """One for each speaker, whose sentences follow each other without the silence around them."""
    for speaker in dict.fromkeys(one.speaker for one in sentences):
        speech = np.zeros(0, np.float32)
        for one in sentences:
            if one.speaker == speaker and len(speech) < seconds * SAMPLE_RATE:
                speech = np.concatenate([speech, SpeechOnly()(load_audio(one.path))])
        yield speech[: seconds * SAMPLE_RATE]


def cpu_seconds(transcribe: Transcribe, clip: np.ndarray) -> float:
    start = time.process_time()
    transcribe(clip)
    return time.process_time() - start


def compare_speed(systems: list[Transcribe], clips: list[np.ndarray]) -> str:
    for system in systems:
        system(clips[0])
    ours, theirs = np.mean([[cpu_seconds(one, clip) for one in systems] for clip in clips], 0)
    seconds = len(clips[0]) / SAMPLE_RATE
    print(f"{len(clips)} clips of {seconds:g} s: {ours:.3f} CPU s each, against {theirs:.3f}")
    return f"{theirs / ours:.1f}x at {seconds:g} s"


def compare_errors(systems: list[Transcribe], sentences: list[Sentence], words: int) -> str:
    totals = np.cumsum([len(one.words) for one in sentences])
    sentences, errors = sentences[: np.searchsorted(totals, words) + 1], []
    for one in progress_bar(sentences, unit="clip"):
        heard = [words_of(system(load_audio(one.path)), "en") for system in systems]
        errors.append([Levenshtein.distance(one.words, own) for own in heard])
    ours, theirs = np.transpose(errors)
    extra = difference_interval(ours, theirs, [one.speaker for one in sentences])
    low, high = np.multiply(extra[1:], len(sentences))
    print(f"{len(sentences)} sentences: our errors less theirs, 95%: {low:+.0f} to {high:+.0f}")
    return f"{ours.sum()} word errors against {theirs.sum()}, in {totals[len(ours) - 1]} words"


def main(
    corpus: Annotated[str, typer.Option(help="Or a copy's folder.")] = "speechocean762",
    subset: str = "test",
    recogniser: str = "openai/whisper-base",
    clips: Annotated[int, typer.Option(help="Of each length, for speed.")] = 20,
    words: Annotated[int, typer.Option(help="At least, for word errors.")] = 3000,
    quick: Annotated[bool, typer.Option(help="Few of both, in a minute.")] = False,
) -> None:
    if quick:
        clips, words = QUICK_CLIPS, QUICK_WORDS
    torch.set_num_threads(1)
    sentences = shuffled_sentences(corpus_folder(corpus), subset)
    systems = [our_system(recogniser), their_system(recogniser)]
    speeds = [
        compare_speed(systems, list(islice(stretches(sentences, seconds), clips)))
        for seconds in SECONDS
    ]
    errors = compare_errors(systems, sentences, words)
    print(f"Transcribing, against faster-whisper: {', '.join(speeds)}; {errors}")


if __name__ == "__main__":
    with plain_errors(), torch.no_grad():
        typer.run(main)
