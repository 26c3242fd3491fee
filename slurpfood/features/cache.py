"""The front ends' cache, keyed by the audio's content and the model's weights, settings and code.

An entry that is missing or damaged is computed again.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from slurpfood.audio import SAMPLE_RATE, Transform, load_audio
from slurpfood.console import progress_bar
from slurpfood.encoders.architecture import TORCHS_OWN
from slurpfood.encoders.base import Backbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.encoders.threads import map_on_cores
from slurpfood.features.code_digest import OUR_PACKAGES, code_digest, modules_behind
from slurpfood.features.store import FeatureStore
from slurpfood_prep.digest import content_digest, digest
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.headers import duration
from slurpfood_prep.space import require_space

logger = logging.getLogger(__name__)

AudioPath = str | Path

CLIPS_AT_ONCE = 32
CLIPS_MEASURED = 500  # their mean length stands for that of all


class CachedFrontEnd:
    """A backbone's front end, from audio files to features, computing each only once.

    Parameters
    ----------
    backbone : Backbone
        Its front end runs in float32, on the device where its weights are.
    cache_folder : str or Path
        Shared by all backbones. Entries go in its `features` folder.
    limit_gb : float, optional
        A new limit on that folder's size.
    transform : callable, optional
        Such as a room. Its `repr` is part of the key.
    """

    def __init__(
        self,
        backbone: Backbone,
        cache_folder: str | Path,
        limit_gb: float | None = None,
        transform: Transform | None = None,
    ) -> None:
        self.backbone = backbone
        self.transform = transform
        self.store = FeatureStore(Path(cache_folder).expanduser() / "features", limit_gb)
        self.identity = key_of(backbone.identity(), transform)
        self.group = cache_group(self.identity, backbone, type(self), transform)

    def __call__(self, paths: Sequence[AudioPath]) -> list[Tensor]:
        """The features of each file, on the CPU."""
        found = {path: self.store.read(self._key(path)) for path in paths}
        missing = [path for path, features in found.items() if features is None]
        for chunk in batched(missing, CLIPS_AT_ONCE):
            for path, key, computed in self._compute(
                {path: self._transformed(path) for path in chunk}
            ):
                found[path] = computed
                with suppress(InputError):  # a read-only cache with a damaged entry still serves
                    self.store.write(key, computed)
        return [features for path in paths if (features := found[path]) is not None]

    def fill(self, paths: Iterable[AudioPath]) -> None:
        """Compute what is not cached yet, or name every file that cannot be read."""
        paths = list(paths)
        if len(paths) > CLIPS_MEASURED and (needed := self.store.growth(self.bytes_lacking(paths))):
            logger.info("The cache will grow by up to %.3g GB", needed / 1e9)
            require_space(self.store.folder, needed, "the cache")
        refuse("Some audio cannot be used", self.try_to_fill(paths))

    def try_to_fill(self, paths: Iterable[AudioPath], only_check: bool = False) -> list[str]:
        """Like `fill`, but return the problems. After the first, files are only checked."""
        missing, problems = self._missing(paths)
        if missing and not (problems or only_check):
            logger.info("Encoding %d recordings, once, into %s", len(missing), self.store.folder)
        bar = progress_bar(total=len(missing), desc="Encoding", unit="clip")
        with bar, ThreadPoolExecutor(torch.get_num_threads()) as decoders:
            for chunk in batched(missing, CLIPS_AT_ONCE):
                clips, load = {}, self._load if problems or only_check else self._transformed
                for path, job in [(path, decoders.submit(load, path)) for path in chunk]:
                    try:
                        clips[path] = job.result()
                    except InputError as error:
                        problems.append(str(error))
                if not (problems or only_check):
                    for _, key, features in self._compute(clips):
                        self.store.write(key, features)
                bar.update(len(chunk))
        return problems

    def bytes_lacking(self, paths: Iterable[AudioPath]) -> float:
        """About how large the entries are that these files lack, if the transform trims nothing."""
        missing, seconds = self._missing(paths)[0], []
        for path in missing[:: len(missing) // CLIPS_MEASURED + 1]:
            with suppress(InputError):
                seconds.append(duration(path))
        if not seconds:
            return 0
        (one_second,) = first_pass(self.backbone, [torch.arange(float(SAMPLE_RATE)).sin()])
        return one_second.nbytes * float(np.mean(seconds)) * len(missing)

    def _missing(self, paths: Iterable[AudioPath]) -> tuple[list[AudioPath], list[str]]:
        """The files that have no entry, and the problems of those that cannot be opened."""
        missing, problems = [], []
        for path in dict.fromkeys(paths):
            try:
                if not self.store.renew(self._key(path)):
                    missing.append(path)
            except InputError as error:
                problems.append(str(error))
        return missing, problems

    def _key(self, path: AudioPath) -> str:
        return f"{self.group}/{content_digest(path)}"

    def _load(self, path: AudioPath) -> tuple[str, Tensor]:
        key, clip = self._key(path), load_audio(path)
        if key != self._key(path):
            raise InputError(f"{path}: changed while it was being read")
        return key, torch.as_tensor(clip, dtype=torch.float32)

    def _transformed(self, path: AudioPath) -> tuple[str, Tensor]:
        key, clip = self._load(path)
        if self.transform:
            clip = torch.as_tensor(self.transform(clip.numpy()), dtype=torch.float32)
        return key, clip

    def _compute(
        self, clips: dict[AudioPath, tuple[str, Tensor]]
    ) -> Iterator[tuple[AudioPath, str, Tensor]]:
        """Each file with its key and its features."""
        outputs = first_pass(self.backbone, [clip for _, clip in clips.values()])
        for (path, (key, _)), output in zip(clips.items(), outputs, strict=True):
            features = output.cpu()
            if not np.isfinite(features.numpy()).all():
                raise InputError(f"{path}: the front end's output is not finite")
            yield path, key, features


def first_pass(backbone: Backbone, clips: Sequence[Tensor]) -> list[Tensor]:
    """The front end's output for each clip, as the cache keeps it."""
    if backbone.is_thread_safe:
        return map_on_cores(backbone.front_end, clips)
    with exact_inference(backbone.device):
        return backbone.front_end_batch([clip.to(backbone.device) for clip in clips])


def cache_group(identity: str, model: torch.nn.Module, *other_code: object) -> str:
    """The folder of a model's entries, which changes with the code that computes them."""
    code = code_digest(modules_behind(*other_code, *model.modules()))
    return f"{identity}-{key_of(code, version('transformers'), _attributes(model))[:12]}"


def _attributes(backbone: torch.nn.Module) -> list[tuple[str, object]]:
    """The numbers and words in a user's backbone, whose `settings` may leave some out."""
    if type(backbone).__module__.partition(".")[0] in OUR_PACKAGES:
        return []
    return [
        (name, value)
        for module in backbone.modules()
        for name, value in vars(module).items()
        if name not in TORCHS_OWN and _is_plain(value)
    ]


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def key_of(*values: object) -> str:
    return digest(repr(values), 32)
