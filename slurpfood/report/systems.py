"""Which runs are seeds of one system, and what that system is called."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import PurePath
from typing import Any, TypeVar

from slurpfood.report.runs import Run
from slurpfood_prep.errors import InputError

# These choose the rows, which are compared themselves.
CHOOSING_ROWS = {"split", "split_seed", "lists", "max_pairs", "manifests"}
CHOOSING_ROWS |= {"data_folder", "lists_folder"}
NOT_THE_SYSTEM = {"seed", "experiment", "output_folder", "cache_folder", "cache_limit_gb"}

Item = TypeVar("Item")


def name_systems(runs: list[Run], baseline: str | None) -> tuple[list[Run], list[str]]:
    """Name each run's system, so that runs of one name on one test set differ only in seed.

    Returns
    -------
    runs
        In the order of their systems, the baseline's first.
    left_out
        One line for each run that repeats another, seed and all.
    """
    runs = sorted(runs, key=_precedence)
    for run in runs:
        run.system = run.ticket.system if run.ticket else _plain_name(run)
    for namesakes in grouped(runs, lambda run: (run.system, run.test_sets)):
        _add_differing_settings(namesakes)
    for namesakes in grouped(runs, _condition):
        training_sets = list(dict.fromkeys(run.training_set for run in namesakes))
        for run in namesakes if len(training_sets) > 1 else []:
            run.system += f", training set {training_sets.index(run.training_set) + 1}"

    kept, left_out = [], []
    for first, *repeats in grouped(runs, lambda run: (_condition(run), run.seed)):
        kept.append(first)
        left_out += [f"{run.folder}: repeats {first.folder}, seed and all" for run in repeats]
    systems = list(dict.fromkeys(run.system for run in kept))
    if baseline is not None and baseline not in systems:
        raise InputError("\n  ".join([f"No system is named {baseline!r}. There are:", *systems]))
    kept.sort(key=lambda run: (run.system != baseline, systems.index(run.system)))
    return kept, left_out


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _condition(run: Run) -> Hashable:
    return run.system, run.test_sets, run.split.get("name")


def _precedence(run: Run) -> tuple:
    """A sweep's own order; then plain systems before changed ones; then other toolkits."""
    if run.ticket:
        return 0, run.ticket.planned
    return 1 + ("system" in run.results), len(_methods(run.settings))


def _plain_name(run: Run) -> str:
    if "system" in run.results:
        return run.results["system"]
    encoder = run.settings.get("encoder", "unnamed")
    source = PurePath(str(run.settings.get("encoder_source"))).name
    # whisper-tiny says more than whisper, but phones and fused may share a source.
    return ", ".join([source if source.startswith(encoder) else encoder, *_methods(run.settings)])


def _methods(settings: dict[str, Any]) -> list[str]:
    used = {
        "topk": settings.get("loss") == "topk",
        "segmented": settings.get("pooling") == "segmented",
        "augmented": settings.get("augment"),
        "two heads": settings.get("target") == "scenario+action",
    }
    return [method for method in used if used[method]]


def _add_differing_settings(namesakes: list[Run]) -> None:
    keys = {key for run in namesakes for key in run.settings}
    for key in sorted(keys - NOT_THE_SYSTEM - CHOOSING_ROWS):
        values = [str(run.settings.get(key)) for run in namesakes]
        if len(set(values)) > 1:
            for run, value in zip(namesakes, values, strict=True):
                run.system += f", {key}={value}"
