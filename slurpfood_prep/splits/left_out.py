"""How many of a corpus's recordings a split does not use, and why."""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd

from slurpfood_prep.entities import ENTITIES, UNANNOTATED, slot_types
from slurpfood_prep.manifest import has_pairs, members
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.splits import CONTROLS, Split
from slurpfood_prep.words import word_count

logger = logging.getLogger(__name__)

Reasons = Mapping[str, pd.Series | bool]  # which rows each is true of; a row takes the first


def announce(kind: str, table: pd.DataFrame, splits: Sequence[Split], atoms: Sequence[str]) -> None:
    """Log what a split of `table` leaves out, and what its control does."""
    shifted, *controls = splits
    unused = _unused(table, shifted)
    lines = [f"{kind} leaves out {unused.sum():,} of {len(table):,} recordings."]
    for reason, applies in _reasons(kind, table, shifted, atoms).items():
        if count := (unused & applies).sum():
            lines.append(f"  {count:,}: {reason}")
            unused &= ~(unused & applies)
    lines += [
        f"{CONTROLS[kind]} leaves out {_unused(table, control).sum():,}, "
        f"as it has the same test and trains on no more than {kind}."
        for control in controls
    ]
    logger.info("\n".join(lines))


def _unused(table: pd.DataFrame, split: Split) -> pd.Series:
    rows = pd.concat(split.values())
    if has_pairs(rows):
        return ~table["wav"].isin(members(rows, "wav"))
    return ~table.index.to_series().isin(rows.index)


def _reasons(kind: str, table: pd.DataFrame, split: Split, atoms: Sequence[str]) -> Reasons:
    def not_in_training(column: str) -> pd.Series:
        return ~table[column].isin(members(split["train"], column))

    untrained = {"training has no recording of their intent": not_in_training("intent")}
    overlapping = {"their sentence is in the test, so training must not hear it": True}
    match kind:
        case "oov":
            return {
                "their intent is held out of training, and their sentence is not a test sentence": (
                    not_in_training("intent")
                ),
                "theirs is a test sentence, but the test takes only held-out intents": True,
            }
        case "cg":
            compounds = table.groupby(list(atoms)).ngroup()
            first = compounds.groupby(sentence_groups(table)).transform("first")
            return {
                "another recording of their sentence has other labels": compounds != first,
                "their combination is tested, so training must hear it seldom or never": (
                    compounds.isin(compounds[split["test"].index])
                ),
                "training takes only what keeps its parts as frequent as the test's": True,
            }
        case "da_cg":
            return {
                "pairing takes three intents in a scenario, each with three sentences": (
                    not_in_training("intent")
                ),
                "no pair in their sentence's subset needed them": True,
            }
        case "slot_cg":
            types = slot_types(table[ENTITIES])
            return {
                "their entities are not annotated": table[ENTITIES] == UNANNOTATED,
                "their combination of slot types is tested, so training must never hear it": (
                    types.isin(set(types[split["test"].index]))
                ),
                **untrained,
                "training takes only what keeps its slot types as frequent as the test's": True,
            }
        case "length":
            words = table["transcript"].map(word_count)
            return {
                **untrained,
                "they are long, and their sentence is not a test sentence": (
                    words > words[split["train"].index].max()
                ),
                "theirs is a test sentence, but the test takes only long ones": True,
            }
        case "speaker":
            unheard = (
                "their speaker is held out of training, and the test takes only some sentences"
            )
            return {unheard: not_in_training("speaker"), **untrained, **overlapping}
    distant = "they are through another microphone, and are no test recording's twin"
    return {distant: not_in_training("microphone"), **untrained, **overlapping}
