"""The same kinds of split for any labelled corpus, each with its control."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.manifest import atom_columns, read_manifest
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.split_folder import write_split
from slurpfood_prep.splits import (
    CONTROLS,
    DIVERGENCE,
    SUBSETS,
    Split,
    cg,
    double_action,
    mic,
    oov,
    speaker,
)
from slurpfood_prep.splits.sampling import answerable, partition
from slurpfood_prep.tables import column_key

logger = logging.getLogger(__name__)

KINDS = ("oov", "cg", "da_cg", "mic", "speaker")


def split_corpus(
    kind: str,
    corpus: Path,
    output_folder: Path,
    *,
    seed: int = 1234,
    atoms: Sequence[str] = (),
    divergence: float = DIVERGENCE,
    held_out: Sequence[str] = (),
    close: str | None = None,
) -> list[Path]:
    """Write a split to `output_folder` and its control to `control` in it. Returns those folders.

    Parameters
    ----------
    kind
        One of `KINDS`.
    corpus
        A manifest, a folder of recordings, or Fluent Speech Commands.
    atoms
        The label columns that make up an intent. Without a `scenario` column, the first is it.
    divergence
        cg: the compound divergence to aim for.
    held_out
        oov and speaker: the intents or speakers of the test. By default they are drawn.
    close
        mic: the value of the `microphone` column to train on.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of split {kind!r}. Choose from {', '.join(KINDS)}.")
    replaced = (output_folder.resolve(), (output_folder / "control").resolve())
    if corpus.resolve().parent in replaced and corpus.name.startswith(SUBSETS):
        raise InputError(f"{corpus} would be overwritten. Choose another output folder.")
    table = _read_corpus(corpus)
    atoms = [column_key(name) for name in atoms] or atom_columns(table)
    random = np.random.default_rng(seed)
    try:
        table = _labelled(table, atoms, kind)
        if kind == "oov":
            splits = _oov(table, held_out, random)
        elif kind == "cg":
            splits = cg.recombine(table, atoms, random, divergence)
        elif kind == "da_cg":
            splits = double_action.hold_out_pairings(_by_sentence(table, random), random)
        elif kind == "speaker":
            splits = _speaker(table, held_out, random)
        else:
            splits = _mic(table, close, random), {}
    except InputError as error:
        raise InputError(f"{corpus}: {error}") from error

    about = {"published": False, "seed": seed, "atoms": atoms}
    write_split(splits[0], output_folder, {"name": kind, "control": CONTROLS.get(kind), **about})
    if kind not in CONTROLS:
        return [output_folder]
    control_folder = output_folder / "control"
    write_split(splits[1], control_folder, {"name": CONTROLS[kind], "control": None, **about})
    return [output_folder, control_folder]


def _read_corpus(path: Path) -> pd.DataFrame:
    if not path.is_dir():
        table = read_manifest(path)
    elif any(path.glob("data/train_data.csv")) or any(path.glob("*/data/train_data.csv")):
        table = read_fsc(path)
    else:
        table = read_folder(path)
    return table.drop(columns="subset", errors="ignore")  # its rows are about to be dealt again


def _labelled(table: pd.DataFrame, atoms: Sequence[str], kind: str) -> pd.DataFrame:
    """The table with the columns that this kind of split needs."""
    if "wav_2" in table:
        raise InputError("the rows are pairs already. Split the single recordings.")
    _require(table, atoms)
    if (
        kind in ("oov", "cg", "da_cg")
        and len(atoms) < 2
        and (kind == "cg" or "scenario" not in table)
    ):
        raise InputError(
            f"{kind} needs intents made of parts, such as scenario and action. "
            f"Name their columns with --atoms. The columns are {', '.join(table)}."
        )
    if "intent" not in table and atoms:
        first, *others = (table[name] for name in atoms)
        table = table.assign(intent=first.str.cat(others, sep="_") if others else first)
    _require(table, ["intent"])
    if kind in ("oov", "da_cg"):
        if "scenario" not in table:
            logger.info("There is no scenario column, so %s stands for it.", atoms[0])
            table = table.assign(scenario=table[atoms[0]])
        scenarios = table.groupby("intent")["scenario"].nunique()
        refuse("intents belong to several scenarios", scenarios.index[scenarios > 1].tolist())
    return table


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
    shifted, control = speaker.hold_out(table, _acoustic_groups(table), speakers, random)
    return answerable(shifted, "intent"), answerable(control, "intent")


def _mic(table: pd.DataFrame, close: str | None, random: np.random.Generator) -> Split:
    if "microphone" not in table:
        headset = table["ID"].str.contains("headset")
        if not headset.any():
            raise InputError('mic needs a microphone column, or "headset" in some IDs')
        table = table.assign(microphone=np.where(headset, "headset", "other"))
    _require(table, ["microphone"])
    if close is None and not (table["microphone"] == "headset").any():
        names = ", ".join(sorted(table["microphone"].unique()))
        raise InputError(f"say with --close which microphone to train on: {names}")
    close = close or "headset"
    _require_values(table, "microphone", [close])
    return answerable(mic.hold_out(table, _acoustic_groups(table), close, random), "intent")
