"""The disk space that a sweep's missing runs take together, checked before the first starts."""

import logging
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from slurpfood.console import plain_errors
from slurpfood.runs.disk import check_space
from slurpfood.sweep import local
from slurpfood.sweep.run import MOST_CHECKPOINT_BYTES_KEPT, PlannedRun
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json

logger = logging.getLogger(__name__)

CHOOSING_FEATURES = re.compile("augment.*|snr_db|speech_only|split_seed|max_pairs")


def check_sweep_space(folder: Path, runs: list[PlannedRun], at_once: int) -> None:
    """A model or data that cannot be loaded is not counted. Its runs will say why in their turn."""
    by_backbone = defaultdict(list)
    for run in runs:
        if run.keeps_a_model:
            by_backbone[_backbone_of(run)].append(run)
    if not by_backbone:
        return
    logger.info("Fetching data and models, to tell how much disk space the runs need")
    caches: Counter[Path] = Counter()
    kept, passing = 0, []
    for group in by_backbone.values():
        if sizes := _measured(group):
            caches.update({Path(cache): size for cache, size in sizes["caches"].items()})
            stays = sizes["checkpoint"] if sizes["checkpoint"] <= MOST_CHECKPOINT_BYTES_KEPT else 0
            kept += len(group) * (sizes["model"] + stays)
            passing += [sizes["in_training"] - stays] * len(group)
    check_space(caches, folder, kept + sum(sorted(passing)[-at_once:]))


def _backbone_of(run: PlannedRun) -> str:
    definition = run.experiment.definitions["backbone"]
    used = [run.experiment.settings.get(key) for key in re.findall(r"<(\w+)>", definition)]
    return f"{definition} {used} {run.experiment.settings['cache_folder']}"


def _measured(group: list[PlannedRun]) -> dict[str, Any] | None:
    """Measure in a process of its own, which a user's encoder may crash."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "sizes.json"
        ((_, ended_well),) = local.run_each(partial(_measure, group, path), group[:1], 1)
        return read_json(path) if ended_well else None


def _measure(group: list[PlannedRun], path: Path, first: PlannedRun) -> None:
    from slurpfood.training import space  # imports torch
    from slurpfood.training.data import prepare_data

    with plain_errors():
        hparams = first.experiment.load()
        backbone = hparams["backbone"]
        front_ends: dict[str, Any] = {}  # by identity, so that runs' shared entries count once
        wanted = defaultdict(set)
        with suppress(InputError):  # the weights' sizes still hold
            for run in {_data_of(run): run for run in group}.values():
                own = hparams | run.experiment.settings
                split = prepare_data(own).split
                sources = own["sources"](split, backbone, own)
                for front_end, keys in space.keys_by_front_end(split, sources).items():
                    wanted[front_ends.setdefault(front_end.identity, front_end)].update(keys)
        sizes = {
            "caches": {str(cache): size for cache, size in space.cache_growth(wanted).items()},
            "model": space.model_bytes(backbone),
            "checkpoint": space.checkpoint_bytes(backbone),
            "in_training": space.CHECKPOINTS_AT_ONCE * space.checkpoint_bytes(backbone),
        }
        write_json(sizes, path)


def _data_of(run: PlannedRun) -> tuple[frozenset[str], str]:
    settings = run.experiment.settings
    return run.downloads, str(
        [settings[key] for key in settings if CHOOSING_FEATURES.fullmatch(key)]
    )
