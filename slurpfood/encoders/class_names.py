"""What a stored model calls a class, and the way back to it, which runs no stranger's code."""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from slurpfood_prep.errors import InputError

# The names stay when the code moves. Some stored models give the first five by these paths.
STABLE_NAMES = {
    "wav2vec2": "slurpfood.encoders.wav2vec2.Wav2Vec2Backbone",
    "whisper": "slurpfood.encoders.whisper.WhisperBackbone",
    "fused": "slurpfood.encoders.fused.FusedBackbone",
    "phones": "slurpfood.encoders.phones.PhoneBackbone",
    "meaning": "slurpfood.encoders.meaning.MeaningBackbone",
    "small": "slurpfood.encoders.small.SmallBackbone",
    "tagger": "slurpfood.encoders.meaning.tagger.TaggerBackbone",
    "transcriber": "slurpfood.encoders.meaning.transcriber.Transcriber",
    "transformers": "slurpfood.encoders.transformers.TransformersBackbone",
    "lobe": "slurpfood.encoders.lobe.LobeBackbone",
    "fixed_batch_norm": "slurpfood.encoders.batch_norm.FixedBatchNorm",
    "linear": "slurpfood.encoders.packed.layers.Linear",
}
# Importing runs code, so a model may ask only for these.
TRUSTED_MODULES = (
    *("slurpfood.", "torch.nn.modules.", "torchaudio.transforms."),
    *("speechbrain.nnet.", "speechbrain.lobes.", "speechbrain.processing."),
    "speechbrain.utils.filter_analysis",
)
QUIRKS_OFF = "SB_DISABLE_QUIRKS"
QUIRKS = "allow_tf32,disable_jit_profiling,disable_cudnn_benchmarking"


def class_name(kind: type) -> str:
    """One of `STABLE_NAMES`, or the class's path. A running script goes by its file's name."""
    module = kind.__module__
    for name, path in STABLE_NAMES.items():
        package, _, own_name = path.rpartition(".")
        if own_name == kind.__qualname__ and f"{module}.".startswith(f"{package}."):
            return name
    if module == "__main__":
        module = Path(getattr(sys.modules[module], "__file__", module)).stem
    return f"{module}.{kind.__qualname__}"


def class_named[Kind](name: str, base: type[Kind]) -> type[Kind]:
    """The subclass of `base` with this `class_name`, if it is trusted or already imported."""
    module, _, own_name = STABLE_NAMES.get(name, name).rpartition(".")
    if not module:
        raise InputError(f"The model needs {name!r}, which may be part of a newer slurpfood")
    if module.startswith(TRUSTED_MODULES) and "__" not in module:
        with suppress(ModuleNotFoundError):
            _import_without_quirks(module)
    for place in (module, "__main__"):
        found = vars(sys.modules[place]).get(own_name) if place in sys.modules else None
        is_kind = isinstance(found, type) and issubclass(found, base)
        if is_kind and (place == module or class_name(found) == name):  # type: ignore[arg-type]
            return found  # type: ignore[return-value]
    raise InputError(
        f"The model needs the class {name}, which is not part of slurpfood. If you trust it, give "
        f"the command the option --code {module}.py, or import {module} in Python first."
    )


def _import_without_quirks(module: str) -> None:
    """SpeechBrain's first import would turn TF32 on for the whole of the caller's program."""
    if "speechbrain" in sys.modules or QUIRKS_OFF in os.environ:
        importlib.import_module(module)
        return
    os.environ[QUIRKS_OFF] = QUIRKS
    try:
        importlib.import_module(module)
    finally:
        del os.environ[QUIRKS_OFF]
