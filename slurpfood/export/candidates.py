"""The graphs and arrays that a model can be exported as."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slurpfood.export.agreement import same_commands
from slurpfood.runtime.folder import SCALE, Part, read_parts
from slurpfood.runtime.graphs import ENROLLED, LARGE, SMALL, TRAINED, commands_of
from slurpfood_prep.errors import InputError

# Templates are rounded to a share of their spread, which leaves 4 bits or, if they are many, 2.
# A cosine sums a thousand features, and so moves by 0.002 or 0.009.
FINE, COARSE = 0.25, 1.0
MANY_FEATURES = 4_000_000
PROJECTION_LEVELS = 2**11


class Candidate(NamedTuple):
    """`remark` is what the user is told of it, with any `agreement` that needs no recordings."""

    kind: str
    parts: dict[str, Part]
    remark: str
    agreement: str | None = None


def candidates(folder: Path, index: dict[str, Any], full: bool) -> Iterator[Candidate]:
    """From the smallest to the most exact."""
    _refuse_own_code(index)
    if index["kind"] == "trained":
        yield from _trained(folder)
    elif index["kind"] == "enrolled":
        yield _enrolled(_converted(folder, full), full)
    elif index["kind"] == ENROLLED:
        yield _enrolled(read_parts(folder, index["description"]), full)
    else:
        raise InputError(
            f"it is a {index['kind']!r} model, and only those that are "
            "enrolled from recordings, or trained on a speech encoder, have an ONNX form"
        )


def _refuse_own_code(index: dict[str, Any]) -> None:
    """Before loading, which would ask for the file that defines it."""
    pooling = index["description"].get("pooling", {})
    parts = [*index["backbones"], *filter(None, [pooling.get("architecture")])]
    for name in (part["class"] for part in parts):
        if "." in name and not name.startswith("slurpfood."):
            raise InputError(f"{name} is not part of slurpfood, and so has no ONNX form")


def _trained(folder: Path) -> Iterator[Candidate]:
    from slurpfood.encoders.onnx.weights import EightBits, SixteenBits  # these import torch
    from slurpfood.models.graph import as_part
    from slurpfood.models.intent import IntentModel

    model = IntentModel.load(folder)
    yield Candidate(TRAINED, {LARGE: as_part(model, EightBits())}, "The encoder is in 8 bits.")
    remark = "The encoder is in 16 bits, as 8 might change over 1% of its answers."
    yield Candidate(TRAINED, {LARGE: as_part(model, SixteenBits())}, remark)


def _converted(folder: Path, full: bool) -> dict[str, Part]:
    """Of an enrolled model in torch's weights. A large part that is left out gets no graph."""
    from slurpfood.enrolment.model import EnrolledModel
    from slurpfood.models.folder import load_model

    model = EnrolledModel.from_saved(load_model(folder))
    if full or not model.small:
        return model.parts()
    return {LARGE: Part(b"", *model.large.commands.stored()), SMALL: model.small.as_part()}


def _enrolled(parts: dict[str, Part], full: bool) -> Candidate:
    if full:
        return Candidate(ENROLLED, parts, "It keeps the large encoder.")
    if SMALL not in parts:
        remark = (
            "It keeps the large encoder, as the model has no templates for the small one. "
            "To get those, enroll the recordings again."
        )
        return Candidate(ENROLLED, parts, remark)
    small = _rounded(parts[SMALL])
    same, count = same_commands(commands_of(small), commands_of(parts[LARGE]))
    agreement = f"the same command for {same} of the {count} enrolled recordings, each left out."
    return Candidate(ENROLLED, {SMALL: small}, "It has the small encoder.", agreement)


def _rounded(part: Part) -> Part:
    """With its large arrays as integers, which compress well."""
    arrays = dict(part.arrays)
    templates = arrays["templates"]
    scales = {
        "templates": (FINE if templates.size < MANY_FEATURES else COARSE) * templates.std(),
        "projection": np.abs(arrays["projection"]).max(axis=0) / PROJECTION_LEVELS,
        "likeness": np.float32(0.01),
    }
    for name, scale in scales.items():
        integers = np.rint(arrays[name] / scale)
        kind = np.int8 if np.abs(integers).max() < 2**7 else np.int16
        arrays |= {name: integers.astype(kind), name + SCALE: np.asarray(scale)}
    return part._replace(arrays=arrays)
