"""The values that each recipe takes, so that a wrong one fails before any work is done."""

from collections.abc import Callable, Mapping
from typing import Any

from slurpfood.config import checks
from slurpfood_prep.errors import InputError

Settings = Mapping[str, Any]

# Each of these takes one of its words, or an object.
METHODS: dict[str, list[str | None]] = {
    "loss": ["nll", "topk"],
    "pooling": ["mean", "segmented", "attentive"],
    "lr_annealing": [None],
    "wav_augment": [None],
    "fea_augment": [None],
    "train_logger": [None],
}


def check_slurp_ood(settings: Settings) -> None:
    from slurpfood_prep.prepare import SPLITS  # which imports pandas

    checks.one_of(
        settings,
        split=list(SPLITS),
        lists=["published", "generated"],
        lr_schedule=["constant", "triangle"],
        score_on=["test", "dev"],
    )
    for key, words in METHODS.items():
        if key in settings and settings[key] not in words:
            choices = " or ".join(word or "null" for word in words)
            raise InputError(f"{key} is {settings[key]!r}, but must be {choices}, or an object")
    checks.whole_numbers(settings, number_of_epochs=1, batch_size=1, top_k=1, segment_frames=2)
    checks.whole_numbers(settings, seed=0, split_seed=0, patience=0, least_steps=0)
    checks.positive(settings, "lr")
    if settings["cache_limit_gb"] is not None:
        checks.positive(settings, "cache_limit_gb")
    checks.not_negative(settings, "name_prior", "head_penalty")
    if not isinstance(settings["answers"], list | None):
        raise InputError("answers must be a list, such as [alarm_set, alarm_query]")


def check_kshot(settings: Settings) -> None:
    checks.one_of(settings, corpus=["own", "fsc", "grabo"])
    checks.whole_numbers(settings, seed=0, repeats=1)
    checks.counts(settings, "speakers")
    checks.counts(settings, "shots")


CHECKS: dict[str, Callable[[Settings], None]] = {"slurp_ood": check_slurp_ood, "kshot": check_kshot}
