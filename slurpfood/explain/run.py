"""A finished run's test clips, scored word by word into a CSV beside its predictions."""

import logging
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from slurpfood.audio import SAMPLE_RATE, at_fixed_level, load_audio
from slurpfood.console import progress_bar
from slurpfood.explain import attribution
from slurpfood.explain.alignment import Aligner
from slurpfood.explain.journal import Journal, key_of
from slurpfood.explain.settings import Settings
from slurpfood.explain.words import OCCLUDED_NOTE, Span, windows, written_words
from slurpfood.features.cache import CachedFrontEnd
from slurpfood.features.code_digest import code_digest, modules_behind
from slurpfood.models.intent import IntentModel
from slurpfood.runs.findings import explanation_file
from slurpfood.runtime.folder import INDEX
from slurpfood_prep.digest import content_digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import SECOND, with_durations
from slurpfood_prep.own_files import OwnFiles
from slurpfood_prep.tables import write_table
from slurpfood_prep.text import bare_word

logger = logging.getLogger(__name__)

JOURNAL = "save/explained.jsonl"
NO_TRANSCRIPT = "no transcript"
# Through a large fine-tuned encoder, gradients converge but spread the credit over every word.
MOST_TRAINED_WEIGHTS = 10_000_000  # whisper-tiny has 7 million, and WavLM 90


class Recording(NamedTuple):
    wav: str
    transcript: str

    @property
    def content(self) -> tuple[str, str]:
        return content_digest(self.wav), self.transcript


class Explainer:
    """Explains runs with one set of settings. They share an aligner, loaded if it is needed."""

    def __init__(self, settings: Settings, device: str) -> None:
        self.settings, self.device = settings, device

    def explain(self, run: Path, clips: pd.DataFrame) -> tuple[str, pd.DataFrame]:
        """Score rows of `sample_of(run)` and write them. Returns the method and its table."""
        refuse(f"Some of {run}'s test audio cannot be used", with_durations(clips)[1])
        model = IntentModel.load(run / "model").to(self.device)
        method = self._method_for(model, run)
        model.requires_grad_(False)
        checksums, settings = content_digest(run / "model" / INDEX), self.settings
        code = code_digest(modules_behind(self, model))
        recipe = checksums, method, settings.most_steps, settings.aligner_source, code
        examples = [_recordings(row) for row in clips.to_dict("records")]
        keys = [key_of(recipe, [one.content for one in example]) for example in examples]

        journal = Journal(run / JOURNAL)
        left = {k: e for k, e in zip(keys, examples, strict=True) if k not in journal.results}
        logger.info("%s: %d of %d clips to explain by %s", run, len(left), len(clips), method)
        with torch.backends.cudnn.flags(enabled=False):  # its RNNs have no gradient in eval mode
            for key, example in progress_bar(left.items(), desc="Explaining", unit="clip"):
                journal.add(key, list(self._rows(model, method, example)))

        about = clips[["test", "ID"]].assign(label=model.label_space.of_rows(clips))
        table = pd.DataFrame(
            clip | row
            for clip, key in zip(about.to_dict("records"), keys, strict=True)
            for row in journal.results[key]
        )
        table["stopword"] = table["word"].map(bare_word).isin(self.settings.stopwords)
        with OwnFiles(run, f"explanation-{method}").rewritten() as draft:
            write_table(table, explanation_file(draft, method))
        return method, table

    def _method_for(self, model: IntentModel, run: Path) -> str:
        asked, has_frames = self.settings.method, model.backbone.frame_seconds is not None
        if asked == "auto":
            is_small = model.backbone.encoder_size <= MOST_TRAINED_WEIGHTS
            return "gradients" if has_frames and is_small else "occlusion"
        if asked != "occlusion" and not has_frames:
            raise InputError(f"{run}: its encoder has no gradient in time. Use --method=occlusion.")
        return asked

    def _rows(
        self, model: IntentModel, method: str, example: list[Recording]
    ) -> Iterator[dict[str, Any]]:
        samples = [load_audio(recording.wav) for recording in example]
        in_file = list(map(self._spans, example, samples))
        clips, spans = zip(*map(partial(as_heard, model), samples, in_file), strict=True)
        if method == "gradients":
            found = attribution.gradients(model, clips, spans, self.settings.most_steps)
        elif method == "occlusion":
            found = attribution.occlusion(model, clips, spans)
        else:
            found = attribution.paper(model, clips, spans)
        numbered = [(number, span) for number, own in enumerate(in_file, 1) for span in own]
        for (number, span), score in zip(numbered, found.scores, strict=True):
            yield {
                "prediction": model.labels[found.answer],
                "recording": number,
                "word": span.word,
                "start": round(span.start, 3),
                "end": round(span.end, 3),
                "score": score,
                "completeness_error": found.completeness_error,
                "occluded": found.note == OCCLUDED_NOTE,
                "note": "; ".join(filter(None, [span.note, found.note])),
            }

    def _spans(self, recording: Recording, samples: np.ndarray) -> list[Span]:
        seconds = len(samples) / SAMPLE_RATE
        if not written_words(recording.transcript):
            return windows(seconds, NO_TRANSCRIPT)
        aligner, cached = self._aligner
        return aligner.align(recording.transcript, cached([recording.wav])[0], seconds)

    @cached_property
    def _aligner(self) -> tuple[Aligner, CachedFrontEnd]:
        aligner = Aligner.from_source(self.settings.aligner_source).to(self.device)
        return aligner, CachedFrontEnd(aligner, self.settings.cache_folder)


def as_heard(
    model: IntentModel, samples: np.ndarray, spans: list[Span]
) -> tuple[torch.Tensor, list[Span]]:
    """A clip without the pauses that the model drops, and its spans in that shorter time."""
    kept = model.heard(samples)
    seconds_kept = np.cumsum(np.r_[0, kept]) / SAMPLE_RATE
    places = np.array([(span.start, span.end) for span in spans]) * SAMPLE_RATE
    times = np.interp(places, np.arange(len(seconds_kept)), seconds_kept).tolist()
    moved = [s._replace(start=start, end=end) for s, (start, end) in zip(spans, times, strict=True)]
    clip = at_fixed_level(samples[kept]) if model.speech_only else samples
    return torch.from_numpy(clip).to(model.backbone.device), moved


def _recordings(row: dict[Any, Any]) -> list[Recording]:
    suffixes = [suffix for suffix in ("", SECOND) if row.get(f"wav{suffix}")]
    return [Recording(row[f"wav{s}"], row.get(f"transcript{s}", "")) for s in suffixes]
