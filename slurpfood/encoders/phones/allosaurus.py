"""Allosaurus, the universal phone recogniser, run in batches on samples in memory.

The package is GPL-3.0 and optional, so it is imported only when a model is built. Its own loader
is passed by, because that downloads unchecked into site-packages and reads only 16-bit WAV files.
"""

import logging
from argparse import Namespace
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slurpfood.audio import SAMPLE_RATE
from slurpfood_prep.download import fetch_archive, has_files
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.files import read_json

logger = logging.getLogger(__name__)

URL = "https://github.com/xinjli/allosaurus/releases/download/v1.0/uni2005.tar.gz"
CHECKSUM = "sha256:7dc4f20802012f64ac07deb04ade263f199c839521e58eae83c99d79028fc4de"
FILES = ("am_config.json", "pm_config.json", "model.pt", "phone.txt", "inventory/index.json")
ANY_LANGUAGE = "ipa"
BLANK = 0
ON_CPU = -1  # the package's name for the device


class Allosaurus(nn.Module):
    """Allosaurus's features and network. Its phones keep their numbers from `phone.txt`.

    Parameters
    ----------
    features, network : dict
        The contents of a model's `pm_config.json` and `am_config.json`.
    barred : list of int
        The phones that the chosen language lacks.
    """

    def __init__(
        self, features: dict[str, Any], network: dict[str, Any], barred: list[int]
    ) -> None:
        _require_package()
        from allosaurus.am.allosaurus_torch import AllosaurusTorchModel
        from allosaurus.pm.mfcc import MFCC

        super().__init__()
        self.features = MFCC(Namespace(**features))
        self.network = AllosaurusTorchModel(Namespace(**network)).requires_grad_(False)
        self.barred = barred
        self.symbol_count: int = network["phone_size"]

    @classmethod
    def from_folder(cls, folder: Path, language: str = ANY_LANGUAGE) -> Self:
        """Load a model folder, as Allosaurus publishes them or its fine-tuning writes them."""
        _require_package()
        from allosaurus.am.utils import torch_load
        from allosaurus.lm.inventory import Inventory

        missing = [name for name in FILES if not (folder / name).is_file()]
        refuse(f"{folder} is not a whole Allosaurus model, as it lacks", missing)
        inventory = Inventory(folder)
        if language != ANY_LANGUAGE and not inventory.is_available(language):
            raise InputError(
                f"phone_language={language} is not in {folder / 'inventory/index.json'}: "
                f"give an ISO 639-3 code such as eng, or {ANY_LANGUAGE} for every phone"
            )
        model = cls(
            read_json(folder / "pm_config.json"),
            read_json(folder / "am_config.json"),
            inventory.get_mask(language).invalid_index_mask,
        )
        try:
            torch_load(model.network, folder / "model.pt", ON_CPU)
        except Exception as error:  # a damaged pickle can raise almost anything
            raise InputError(f"{folder / 'model.pt'}: is damaged, or of another model") from error
        return model

    def settings(self) -> dict[str, Any]:
        features, network = vars(self.features.config), vars(self.network.config)
        return {"features": features, "network": network, "barred": self.barred}

    def transcribe(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Each clip's phones, as Allosaurus's own `recognize` gives them."""
        frames = [self._frames(clip) for clip in clips]
        longest_first = sorted(range(len(clips)), key=lambda index: -len(frames[index]))
        batch = [frames[index] for index in longest_first]
        logits = self.network(
            pad_sequence(batch, batch_first=True), torch.tensor([len(clip) for clip in batch])
        )
        logits[..., self.barred] = -torch.inf
        # Silence has no variance to normalise by, so its logits are NaN.
        best = logits.argmax(dim=2).masked_fill(logits.isnan().any(dim=2), BLANK)
        paths = [best[row, : len(batch[row])] for row in np.argsort(longest_first)]
        # Unlike other CTC decoders, Allosaurus merges a repeated phone across a blank.
        return [path[path != BLANK].unique_consecutive() for path in paths]

    def _frames(self, clip: Tensor) -> Tensor:
        from allosaurus.audio import Audio

        with np.errstate(invalid="ignore", divide="ignore"):
            frames = self.features.compute(Audio(clip.cpu().numpy(), SAMPLE_RATE))
        return torch.from_numpy(frames).to(clip.device)


def fetch_allosaurus(cache_folder: str | Path) -> Path:
    """The folder of Allosaurus's universal model, downloaded and checked on first use."""
    _require_package()
    folder = Path(cache_folder).expanduser() / "allosaurus" / "uni2005"
    if not has_files(folder):
        logger.info("Fetching Allosaurus's universal phone model (41 MB)")
    return fetch_archive(URL, folder, CHECKSUM)


def _require_package() -> None:
    if find_spec("allosaurus") is None:
        raise InputError("Allosaurus (GPL-3.0) is not installed: pip install allosaurus==1.0.2")
