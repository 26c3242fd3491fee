"""Double-action splits: two requests of one scenario, in a pairing that training never shows."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import SECOND
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.sampling import spread, swap_in

Pairing = tuple[str, str]  # two intents of one scenario
PAIRING_COLUMNS = ["intent", "intent" + SECOND]
HELD_OUT_SHARE = 0.43  # the paper holds out 35 of 81 pairings
MOST_PARTNERS = 40  # of an intent, so that pairings grow in step with intents


def hold_out_pairings(base: Split, random: np.random.Generator) -> tuple[Split, Split]:
    """Pair recordings within each subset of `base`. Returns the split and its control."""
    known, new = _choose_pairings(base, random)
    test = _draw_pairs(base["test"], new, random)
    shifted, control = {}, {}
    for name in ("train", "dev"):
        shifted[name] = _draw_pairs(base[name], known, random)
        # The control is given no audio that the split itself lacks.
        heard = base[name]["wav"].isin([*shifted[name]["wav"], *shifted[name]["wav" + SECOND]])
        rivals = _draw_pairs(base[name][heard], new, random)
        control[name] = swap_in(shifted[name], rivals, "scenario")
    return shifted | {"test": test}, control | {"test": test}


def join_pairs(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """A manifest whose rows pair these two manifests' rows, which share their scenarios."""
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    pairs = first.join(second.drop(columns=["ID", "duration", "scenario"]).add_suffix(SECOND))
    return pairs.assign(
        ID=first["ID"] + "+" + second["ID"], duration=first["duration"] + second["duration"]
    )


def cap_pairs(split: Split, max_pairs: int, random: np.random.Generator) -> Split:
    """Keep `max_pairs` for training, with every pairing, and as large a share of dev."""
    pairings = split["train"].groupby(PAIRING_COLUMNS).ngroups
    if max_pairs < pairings:
        raise InputError(f"max_pairs is {max_pairs}, too few for the {pairings} training pairings")
    share = max_pairs / len(split["train"])
    sizes = {"train": max_pairs, "dev": min(math.ceil(share * len(split["dev"])), max_pairs)}
    return split | {
        name: spread(split[name], PAIRING_COLUMNS, random)[:size] for name, size in sizes.items()
    }


def _choose_pairings(
    base: Split, random: np.random.Generator
) -> tuple[list[Pairing], list[Pairing]]:
    """The pairings for training and for the test. Every intent keeps one in training."""
    everywhere = set.intersection(*(set(table["intent"]) for table in base.values()))
    labels = base["train"].drop_duplicates("intent").set_index("intent").loc[sorted(everywhere)]
    # The same two actions are held out in every scenario that has them, or in none.
    by_action = "action" in labels and not labels.duplicated(["scenario", "action"]).any()
    actions = (labels["action"] if by_action else labels.index.to_series()).to_dict()
    alike: dict[frozenset[str], list[Pairing]] = {}
    for _, group in labels.groupby("scenario"):
        for pairing in _pairings_within(group.index.tolist(), random):
            alike.setdefault(frozenset(actions[intent] for intent in pairing), []).append(pairing)

    candidates = list(alike.values())
    partners = Counter(intent for group in candidates for pairing in group for intent in pairing)
    held: Counter[str] = Counter()
    known, new = [], []
    for index in random.permutation(len(candidates)):
        intents = [intent for pairing in candidates[index] for intent in pairing]
        if all(held[intent] < round(HELD_OUT_SHARE * partners[intent]) for intent in intents):
            held.update(intents)
            new += candidates[index]
        else:
            known += candidates[index]
    if not new:
        raise InputError(
            "a double-action split needs a scenario with three intents, "
            "each with sentences enough for train, dev and test"
        )
    return known, new


def _pairings_within(intents: list[str], random: np.random.Generator) -> list[Pairing]:
    """All of a scenario's pairings or, if it is large, those of neighbours in a shuffled ring."""
    if len(intents) <= MOST_PARTNERS + 1:
        return list(combinations(intents, 2)) if len(intents) > 2 else []
    ring = random.permutation(intents).tolist()
    return [
        (min(pairing), max(pairing))
        for step in range(1, MOST_PARTNERS // 2 + 1)
        for pairing in zip(ring, ring[step:] + ring[:step], strict=True)
    ]


def _draw_pairs(
    table: pd.DataFrame, pairings: list[Pairing], random: np.random.Generator
) -> pd.DataFrame:
    """Distinct pairs of each pairing, which use each recording about twice in all."""
    pools = table.groupby("intent").indices
    partners = Counter(intent for pairing in pairings for intent in pairing)
    firsts, seconds = [], []
    for pairing in sorted(pairings):
        first, second = (random.permutation(pools[intent]) for intent in pairing)
        wanted = sum(len(pools[intent]) / partners[intent] for intent in pairing)
        turns = np.arange(min(math.ceil(wanted), len(first) * len(second)))
        laps = turns // math.lcm(len(first), len(second))  # shifting each lap avoids repeats
        firsts.append(first[turns % len(first)])
        seconds.append(second[(turns + laps) % len(second)])
    pairs = join_pairs(table.iloc[np.concatenate(firsts)], table.iloc[np.concatenate(seconds)])
    return spread(pairs, PAIRING_COLUMNS, random)
