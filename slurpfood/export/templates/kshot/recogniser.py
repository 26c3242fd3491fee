"""A frozen recogniser, from a recording to a string of phones."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn
from transformers import AutoFeatureExtractor, AutoModelForCTC

from slurpfood.encoders.phones.allosaurus import ANY_LANGUAGE, Allosaurus, fetch_allosaurus
from slurpfood.runtime.clips import SAMPLE_RATE


class HuggingFaceCTC(nn.Module):
    """Any CTC model, whose symbols may be phones or letters."""

    def __init__(self, source: str, save_path: str) -> None:
        super().__init__()
        self.model = AutoModelForCTC.from_pretrained(source, cache_dir=save_path)
        self.preprocessor = AutoFeatureExtractor.from_pretrained(source, cache_dir=save_path)
        self.symbol_count = self.model.config.vocab_size + 1

    def transcribe(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Each clip's likeliest symbols, numbered from 1."""
        strings = []
        for clip in clips:
            inputs = self.preprocessor(
                clip.cpu().numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt"
            )
            path = self.model(**inputs.to(clip.device)).logits[0].argmax(1).unique_consecutive()
            strings.append(path[path != self.model.config.pad_token_id] + 1)
        return strings


def load_recogniser(source: str, save_path: str, language: str = ANY_LANGUAGE) -> nn.Module:
    """Loads `allosaurus`, a folder of its kind, or a Hugging Face CTC model."""
    folder = fetch_allosaurus(save_path) if source == "allosaurus" else Path(source)
    if (folder / "am_config.json").exists():
        return Allosaurus.from_folder(folder, language).eval()
    if language != ANY_LANGUAGE:
        raise ValueError(f"phone_language is only for Allosaurus, not for {source}")
    return HuggingFaceCTC(source, save_path).eval()
