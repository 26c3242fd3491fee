"""Which runs are seeds of one system, and what that system is called."""

import re
from collections.abc import Callable, Hashable
from itertools import product
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from slurpfood.runs.reader import Run, Subset, grouped
from slurpfood_prep.errors import InputError

# These choose the rows, which are compared themselves.
CHOOSING_ROWS = {"split", "split_seed", "lists", "max_pairs", "manifests"}
CHOOSING_ROWS |= {"data_folder", "lists_folder"}
NOT_THE_SYSTEM = {"seed", "experiment", "output_folder", "cache_folder", "cache_limit_gb"}
NOT_THE_SYSTEM |= {"cuda_graphs", "train_logger", "code_folder"}
# Where one of these is an object in YAML, it is a method, and the system is named after it.
METHOD_KEYS = ("loss", "pooling", "lr_annealing", "wav_augment", "fea_augment")
LONGEST_VALUE_SHOWN = 60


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
        run.system = run.sweep.system if run.sweep else _plain_name(run)
    for settings_of in (_settings, _method_arguments, _unlisted_settings):
        for namesakes in _namesakes(runs):
            described = [run for run in namesakes if settings_of(run)]
            _add_differences(described, list(map(settings_of, described)))
    _add_versions(runs)
    for noun, subset in (("training set", "train"), ("dev set", "dev")):
        for namesakes in _namesakes(runs):
            _number_seen_sets(namesakes, noun, attrgetter(subset))

    kept, left_out = [], []
    for first, *repeats in grouped(runs, lambda run: (_condition(run), run.seed)):
        kept.append(first)
        left_out += [f"{run.folder}: repeats {first.folder}, seed and all" for run in repeats]
    systems = list(dict.fromkeys(run.system for run in kept))
    if baseline is not None and baseline not in systems:
        raise InputError("\n  ".join([f"No system is named {baseline!r}. There are:", *systems]))
    kept.sort(key=lambda run: (run.system != baseline, systems.index(run.system)))
    return kept, left_out


def _namesakes(runs: list[Run]) -> list[list[Run]]:
    """Runs of one name that a test set links. A split's are with its control's, and named alike."""
    linked: dict[str, frozenset[str]] = {}
    for test_sets in {run.test_sets for run in runs}:
        joined = test_sets.union(*(linked.get(one, ()) for one in test_sets))
        linked |= dict.fromkeys(joined, joined)
    return grouped(runs, lambda run: (run.system, linked[min(run.test_sets)]))


def _condition(run: Run) -> Hashable:
    return run.system, run.test_sets, run.split.get("name")


def _precedence(run: Run) -> tuple:
    """A sweep's own order; then plain systems before changed ones; then other toolkits."""
    if run.sweep:
        return 0, run.sweep.planned
    return 1 + ("system" in run.results), len(_methods(run))


def _plain_name(run: Run) -> str:
    if "system" in run.results:
        return run.results["system"]
    encoder = run.settings.get("encoder", "unnamed")
    if "text_source" in run.settings:
        encoder += f" on {PurePath(str(run.settings['text_source'])).name}"
    source = PurePath(str(run.settings.get("encoder_source"))).name
    # whisper-tiny says more than whisper, but phones and fused may share a source.
    return ", ".join([source if source.startswith(encoder) else encoder, *_methods(run)])


def _methods(run: Run) -> list[str]:
    settings = run.settings
    parts = {
        "segmented": settings.get("pooling") == "segmented",
        "attentive": settings.get("pooling") == "attentive",
        "augmented": settings.get("augment"),
        **{f"{key}={_object_name(yaml)}": True for key, yaml in _method_objects(run).items()},
    }
    used = {
        f"script={PurePath(str(settings.get('script'))).name}": settings.get("script"),
        "topk": settings.get("loss") == "topk",
        **({"robust": True} if settings.get("robust") else parts),  # it chooses those itself
        "two heads": str(settings.get("target")).count("+") == 1,
        "three heads": str(settings.get("target")).count("+") == 2,
    }
    return [method for method in used if used[method]]


def _method_objects(run: Run) -> dict[str, str]:
    defined = run.fingerprint.settings
    return {key: str(defined[key]) for key in METHOD_KEYS if key in defined.keys() - run.settings}


def _object_name(yaml: str) -> str:
    """The function, class or other setting that a line of YAML names.

    >>> _object_name("!name:my.losses.focal_loss gamma: 2"), _object_name("!ref <focal>")
    ('focal_loss', 'focal')
    """
    named = re.search(r"!\w+(?::| <)(?:\w+\.)*(\w+)", yaml)
    return named[1] if named else "own"


def _settings(run: Run) -> dict[str, Any]:
    objects = {key: _object_name(yaml) for key, yaml in _method_objects(run).items()}
    # Evaluated models are seeds of one system only if the user has said so.
    model = {"model": run.results["model"]} if "model" in run.results and run.seed is None else {}
    return run.settings | objects | model


def _method_arguments(run: Run) -> dict[str, str]:
    """Plain arguments such as `loss.gamma`, which say more than a number would."""
    return {
        f"{key}.{name}": value
        for key, yaml in _method_objects(run).items()
        for name, value in re.findall(r"(\w+): ([\w.+-]+)(?=$|[,}]| \w+:)", yaml)
    }


def _unlisted_settings(run: Run) -> dict[str, Any]:
    """What the fingerprint alone knows: the YAML of each object, and the run options."""
    if not run.fingerprint:
        return {}
    unlisted = {k: v for k, v in run.fingerprint.settings.items() if k not in run.settings}
    return unlisted | {"processes": run.fingerprint.processes}


def _add_differences(namesakes: list[Run], settings: list[dict[str, Any]]) -> None:
    for key in sorted({key for own in settings for key in own} - NOT_THE_SYSTEM - CHOOSING_ROWS):
        values = [str(own.get(key)) for own in settings]
        values = _distinct_parts(values) if key == "model" else values
        if any(value.startswith("!") or len(value) > LONGEST_VALUE_SHOWN for value in values):
            _add_numbers(namesakes, key, values)
        elif len(set(values)) > 1:
            for run, value in zip(namesakes, values, strict=True):
                run.system += f", {key}={value}"


def _distinct_parts(paths: list[str]) -> list[str]:
    """Paths without the folders that all of them have.

    >>> _distinct_parts(["/runs/topk/seed_1/model", "/runs/nll/seed_1/model"])
    ['topk', 'nll']
    """
    parts = [PurePath(path).parts for path in paths]
    shared = set(parts[0]).intersection(*parts)
    return ["/".join(part for part in own if part not in shared) or own[-1] for own in parts]


def _add_numbers(namesakes: list[Run], noun: str, values: list[str]) -> None:
    versions = list(dict.fromkeys(values))
    if len(versions) > 1:
        for run, value in zip(namesakes, values, strict=True):
            run.system += f", {noun} {versions.index(value) + 1}"


def _digests(run: Run) -> dict[str, str]:
    """What else decided a run: its code, its pretrained weights, and text that stood for audio."""
    drawn_from_seed = run.seed is not None and not run.settings.get("encoder_source")
    return {
        "code": run.fingerprint.code,
        "weights": "" if drawn_from_seed else run.fingerprint.front_end,
        "test text": "".join(run.digest_of(test) for test in run.tests if not run.heard(test)),
    }


def _add_versions(runs: list[Run]) -> None:
    """One cause at a time, so that new code is not also called new weights."""
    runs = [run for run in runs if run.fingerprint]
    for noun in ("code", "weights", "test text"):
        for namesakes in _namesakes(runs):
            # The digests of code, and of a saved model, are the same whichever tests a run took.
            is_fixed = noun == "code" or all("model" in run.results for run in namesakes)
            for alike in [namesakes] if is_fixed else grouped(namesakes, attrgetter("test_sets")):
                _add_numbers(alike, noun, [_digests(run)[noun] for run in alike])


def _number_seen_sets(namesakes: list[Run], noun: str, seen: Callable[[Run], Subset]) -> None:
    """Number a split's differing sets, and give each of its control's the number of its mate."""
    splits = {
        runs[0].split.get("name"): grouped(runs, lambda run: seen(run).digest)
        for runs in grouped(namesakes, lambda run: run.split.get("name"))
    }
    controls = {run.split.get("control") for run in namesakes} - {None}
    for name in sorted(splits, key=controls.__contains__):
        versions = splits.pop(name, [])
        control = versions[0][0].split.get("control") if versions else None
        mates = splits.pop(control, []) if control else []
        if max(len(versions), len(mates)) > 1:
            for number, runs in enumerate(_matched(versions, mates, seen), 1):
                for run in runs:
                    run.system += f", {noun} {number}"


def _matched(
    versions: list[list[Run]], mates: list[list[Run]], seen: Callable[[Run], Subset]
) -> list[list[Run]]:
    """Each version's runs, with those of the mate that was most likely made with it."""

    def likeness(pair: tuple[int, int]) -> tuple[int, float]:
        one, other = versions[pair[0]][0], mates[pair[1]][0]
        alike = sum(one.settings.get(key) == other.settings.get(key) for key in CHOOSING_ROWS)
        return alike, seen(one).overlap(seen(other))

    mate_of: dict[int, int] = {}
    pairs = product(range(len(versions)), range(len(mates)))
    for version, mate in sorted(pairs, key=likeness, reverse=True):
        if mate not in mate_of.values():
            mate_of.setdefault(version, mate)
    joined = [runs + (mates[mate_of[n]] if n in mate_of else []) for n, runs in enumerate(versions)]
    return joined + [runs for n, runs in enumerate(mates) if n not in mate_of.values()]
