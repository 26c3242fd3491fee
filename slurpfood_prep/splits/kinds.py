"""Each kind of split for a table with no subsets of its own, or the reason why there is none."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from slurpfood_prep.entities import check_entities
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import atom_columns, has_pairs, joined_labels
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.splits import (
    DIVERGENCE,
    Split,
    cg,
    double_action,
    left_out,
    length,
    mic,
    oov,
    slot_cg,
    speaker,
)
from slurpfood_prep.splits.sampling import answerable, partition

logger = logging.getLogger(__name__)

KINDS = ("oov", "cg", "da_cg", "mic", "speaker", "slot_cg", "length")


def split_table(
    kind: str,
    table: pd.DataFrame,
    *,
    seed: int = 1234,
    atoms: Sequence[str] = (),
    divergence: float = DIVERGENCE,
    held_out: Sequence[str] = (),
    close: str | None = None,
) -> tuple[Split, ...]:
    """A split and its control. `mic` comes alone, since its first test is the control.

    Parameters
    ----------
    kind
        One of `KINDS`.
    atoms
        The label columns that make up an intent. Without a `scenario` column, the first is it.
    divergence
        cg: the compound divergence to aim for.
    held_out
        oov and speaker: the intents or speakers of the test. By default they are drawn.
    close
        mic: the value of the `microphone` column to train on.
    """
    if held_out and kind not in ("oov", "speaker"):
        raise InputError(f"--held_out is for oov and speaker, not {kind}")
    if close and kind != "mic":
        raise InputError(f"--close is for mic, not {kind}")
    if has_pairs(table):
        raise InputError("the rows are pairs already. Split the single recordings.")
    atoms = atoms or atom_columns(table)
    table = _with_intent(table.reset_index(drop=True), atoms)
    random = np.random.default_rng(seed)
    splits: tuple[Split, ...]
    match kind:
        case "oov":
            splits = _oov(_with_scenario(table, atoms), held_out, random)
        case "cg":
            _require_parts(table, atoms)
            splits = cg.recombine(table, atoms, random, divergence)
        case "da_cg":
            base = _by_sentence(_with_scenario(table, atoms), random)
            splits = double_action.hold_out_pairings(base, random)
        case "slot_cg":
            check_entities({"the corpus": table})
            splits = slot_cg.recombine_slots(table, random)
        case "length":
            _require(table, ["transcript"])
            splits = length.hold_out_long(_by_sentence(table, random), random)
        case "speaker":
            splits = _speaker(table, held_out, random)
        case "mic":
            table = _with_microphone(table)
            splits = (_mic(table, close, random),)
        case _:
            raise ValueError(f"{kind!r} is not one of {KINDS}")
    left_out.announce(kind, table, splits, atoms)
    return splits


def _with_intent(table: pd.DataFrame, atoms: Sequence[str]) -> pd.DataFrame:
    _require(table, atoms)
    if "intent" not in table and atoms:
        table = table.assign(intent=joined_labels(table, atoms))
    _require(table, ["intent"])
    return table


def _with_scenario(table: pd.DataFrame, atoms: Sequence[str]) -> pd.DataFrame:
    if "scenario" not in table:
        _require_parts(table, atoms)
        logger.info("There is no scenario column, so %s stands for it.", atoms[0])
        table = table.assign(scenario=table[atoms[0]])
    scenarios = table.groupby("intent")["scenario"].nunique()
    refuse("intents belong to several scenarios", scenarios.index[scenarios > 1].tolist())
    return table


def _require_parts(table: pd.DataFrame, atoms: Sequence[str]) -> None:
    if len(set(atoms)) < max(len(atoms), 2):
        raise InputError(
            "this split needs intents made of parts, such as scenario and action. "
            f"Name two or more of these columns with --atoms: {', '.join(table)}."
        )


def _require(table: pd.DataFrame, columns: Sequence[str]) -> None:
    for name in columns:
        if name not in table:
            raise InputError(f"no column is named {name}. The columns are {', '.join(table)}.")
        refuse(f"{name} is empty for", table["ID"][table[name] == ""].tolist())


def _require_values(table: pd.DataFrame, column: str, values: Sequence[str]) -> None:
    known = sorted(table[column].unique())
    if unknown := [value for value in values if value not in known]:
        raise InputError(f"no {column} is {', '.join(unknown)}. Choose from {', '.join(known)}.")


def _by_sentence(table: pd.DataFrame, random: np.random.Generator) -> Split:
    groups = sentence_groups(table)
    if groups.groupby(table["intent"]).nunique().max() < 3:
        raise InputError("no intent has three different sentences, for train, dev and test")
    return partition(table, groups, random)


def _acoustic_groups(table: pd.DataFrame) -> pd.Series:
    """Sentences, or recordings where the intents are fixed phrases that all sides must share."""
    groups = sentence_groups(table)
    if groups.groupby(table["intent"]).nunique().median() >= 3:
        return groups
    logger.info("Most intents have fewer than three wordings, so train and test share them.")
    return sentence_groups(table[["wav"]])


def _oov(
    table: pd.DataFrame, intents: Sequence[str], random: np.random.Generator
) -> tuple[Split, Split]:
    _require_values(table, "intent", intents)
    base = _by_sentence(table, random)
    shifted, control = oov.hold_out(base, intents or oov.choose_intents(base, random), random)
    lost = set(shifted["test"]["scenario"]) - set(shifted["train"]["scenario"])
    refuse("no intent would be left to train on in the scenarios", sorted(lost))
    return answerable(shifted, "scenario"), answerable(control, "scenario")


def _speaker(
    table: pd.DataFrame, speakers: Sequence[str], random: np.random.Generator
) -> tuple[Split, Split]:
    _require(table, ["speaker"])
    _require_values(table, "speaker", speakers)
    speakers = speakers or speaker.choose_speakers(table, random)
    if table["speaker"].isin(speakers).all():
        raise InputError("no speaker would be left to train on")
    shifted, control = speaker.hold_out(table, _acoustic_groups(table), speakers, random)
    shifted = answerable(shifted, "intent")
    return shifted, answerable(control, "intent") | {"test": shifted["test"]}


def _with_microphone(table: pd.DataFrame) -> pd.DataFrame:
    if "microphone" not in table:
        headset = table["ID"].str.contains("headset")
        if not headset.any():
            raise InputError('mic needs a microphone column, or "headset" in some IDs')
        table = table.assign(microphone=np.where(headset, "headset", "other"))
    _require(table, ["microphone"])
    return table


def _mic(table: pd.DataFrame, close: str | None, random: np.random.Generator) -> Split:
    if close is None and not (table["microphone"] == "headset").any():
        names = ", ".join(sorted(table["microphone"].unique()))
        raise InputError(f"say with --close which microphone to train on: {names}")
    close = close or "headset"
    _require_values(table, "microphone", [close])
    return answerable(mic.hold_out(table, _acoustic_groups(table), close, random), "intent")
