"""The recogniser that `slurpfood enroll` makes of typed sentences: its answers, and its folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from scipy.special import expit

from slurpfood.audio import SAMPLE_RATE
from slurpfood.audio.speech import has_speech, speech_mask
from slurpfood.encoders.meaning.transcriber import Transcriber
from slurpfood.encoders.precision import exact_inference
from slurpfood.enrolment.sentences.document import read_text
from slurpfood.enrolment.sentences.grammar import Grammar, parse_grammar
from slurpfood.enrolment.sentences.search import GrammarSearch
from slurpfood.enrolment.sentences.verdict import Verdict, verdict_on
from slurpfood.models.folder import SavedModel, save_model
from slurpfood.runtime.answer import Answer
from slurpfood.runtime.recogniser import USUAL_SENSITIVITY

KIND = "sentences"
GRAMMAR_FILE = "grammar.yaml"
MARGIN_SAMPLES = SAMPLE_RATE // 3  # in noise, the speech finder misses soft first and last words
SENSITIVITY_SPAN = 8  # how far the log-odds move from one end of the scale to the other


@dataclass
class SentenceModel:
    """Answers with the meaning of the grammar's likeliest sentence, if Whisper believes in it.

    Attributes
    ----------
    transcribers : list of Transcriber
        From the quickest to the best. Each is asked only if the one before is unsure.
    """

    grammar: Grammar
    transcribers: list[Transcriber]
    sensitivity: float = USUAL_SENSITIVITY

    @property
    def labels(self) -> list[str]:
        return list(self.grammar.slots)

    def recognise(self, clips: Sequence[np.ndarray]) -> list[Answer]:
        """An answer for each clip. Its confidence is at most a half at the threshold."""
        return list(map(self._answer, clips))

    def save(self, folder: Path, card: str) -> None:
        texts = {GRAMMAR_FILE: self.grammar.text}
        save_model(folder, KIND, {}, self.transcribers, {}, card, texts)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        saved.expect(KIND)
        transcribers = [one for one in saved.backbones if isinstance(one, Transcriber)]
        if not transcribers:
            raise ValueError("it lists no speech recogniser")
        file = saved.folder / GRAMMAR_FILE
        return cls(parse_grammar(read_text(file), file), transcribers)

    def _answer(self, clip: np.ndarray) -> Answer:
        if not has_speech(clip):
            return Answer.of(None, 0.0, "no_speech", {})
        verdict = self._verdict(torch.from_numpy(without_pauses(clip)))
        if not verdict:
            return Answer.of(None, 0.0, "no_match", {})
        log_odds = verdict.log_odds + SENSITIVITY_SPAN * (self.sensitivity - USUAL_SENSITIVITY)
        intent, slots = verdict.meaning
        values = {slot: list(value) if isinstance(value, tuple) else value for slot, value in slots}
        return Answer.of(
            intent,
            float(expit(log_odds)) * verdict.share,
            "no_match" if log_odds < 0 else None,
            values,
        )

    def _verdict(self, speech: torch.Tensor) -> Verdict | None:
        verdict = None
        for transcriber in self.transcribers:
            if len(speech) > transcriber.window_samples or (verdict and verdict.is_sure):
                break
            with exact_inference(transcriber.device):
                search = GrammarSearch(self.grammar.graph, transcriber.vocabulary)
                found = search.run(transcriber.decoding(speech), transcriber.most_tokens(speech))
            verdict = verdict_on(found) or verdict
        return verdict


def without_pauses(clip: np.ndarray) -> np.ndarray:
    return clip[maximum_filter1d(speech_mask(clip), 2 * MARGIN_SAMPLES + 1)]
