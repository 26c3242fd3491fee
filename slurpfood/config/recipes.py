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
    _check_training(settings, METHODS)
    checks.whole_numbers(settings, top_k=1, segment_frames=2)
    checks.not_negative(settings, "name_prior", "head_penalty")


def check_slots(settings: Settings) -> None:
    _check_training(settings, {"loss": ["nll"], "train_logger": [None]})
    checks.positive(settings, "head_lr")
    checks.not_negative(settings, "intent_weight", "roughen", "least_confidence")
    for key in ("roughen", "least_confidence"):
        if settings[key] >= 1:
            raise InputError(f"{key} is {settings[key]!r}, but must be below 1")
    if settings["text_only"] and settings["hypotheses_file"]:
        raise InputError("text_only scores the true transcripts, so it takes no hypotheses_file")


def _check_training(settings: Settings, methods: Mapping[str, list[str | None]]) -> None:
    from slurpfood_prep.prepare import SPLITS  # which imports pandas

    checks.one_of(
        settings,
        split=list(SPLITS),
        lists=["published", "generated"],
        lr_schedule=["constant", "triangle"],
        score_on=["test", "dev"],
    )
    for key, words in methods.items():
        if key in settings and settings[key] not in words:
            choices = " or ".join(word or "null" for word in words)
            raise InputError(f"{key} is {settings[key]!r}, but must be {choices}, or an object")
    checks.whole_numbers(settings, number_of_epochs=1, batch_size=1)
    checks.whole_numbers(settings, seed=0, split_seed=0, patience=0, least_steps=0)
    checks.positive(settings, "lr")
    if settings["cache_limit_gb"] is not None:
        checks.positive(settings, "cache_limit_gb")
    if not isinstance(settings["answers"], list | None):
        raise InputError("answers must be a list, such as [alarm_set, alarm_query]")


def check_kshot(settings: Settings) -> None:
    checks.one_of(settings, corpus=["own", "fsc", "grabo"])
    checks.whole_numbers(settings, seed=0, repeats=1)
    checks.counts(settings, "speakers")
    checks.counts(settings, "shots")


CHECKS: dict[str, Callable[[Settings], None]] = {
    "slurp_ood": check_slurp_ood,
    "slots": check_slots,
    "kshot": check_kshot,
}
