"""The rows that a run learns from and is scored on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from slurpfood.features.sources import needs_audio
from slurpfood.models.labels import Labels
from slurpfood.training.selection import hold_out
from slurpfood_prep.prepare import build_split
from slurpfood_prep.split_folder import read_described_split
from slurpfood_prep.splits import Split


class Data(NamedTuple):
    """The manifests by subset, what kind of split they are, and the answers to choose among."""

    split: Split
    description: dict[str, Any]
    labels: Labels


def prepare_data(hparams: Mapping[str, Any]) -> Data:
    """Read the manifests, or make them from a corpus, which is fetched if need be."""
    split, description = _manifests(hparams)
    labels = Labels.of_split(hparams["target"], split, hparams["answers"])
    if hparams["hold_out"]:
        split = hold_out(split, hparams["hold_out"], labels.target, hparams["split_seed"])
        description |= {"published": False}
    if hparams["score_on"] == "dev":
        split = {name: split[name] for name in ("train", "dev")}
    return Data(split, description, labels)


def _manifests(hparams: Mapping[str, Any]) -> tuple[Split, dict[str, Any]]:
    if hparams["manifests"]:
        folder = Path(hparams["manifests"]).expanduser()
        return read_described_split(folder, hparams["data_folder"])
    return build_split(
        hparams["split"],
        hparams["data_folder"],
        audio=needs_audio(hparams),
        lists=hparams["lists"],
        lists_folder=hparams["lists_folder"],
        seed=hparams["split_seed"],
        max_pairs=hparams.get("max_pairs"),
        cache_folder=hparams["cache_folder"],
    )
