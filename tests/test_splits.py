"""Our own splits, on made-up corpora and on the quickstart."""

import re
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from slurpfood.cli import app
from slurpfood.paths import ROOT
from slurpfood_prep.audit import audit
from slurpfood_prep.audit_text import format_audit
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members, write_manifest
from slurpfood_prep.prepare import SLURP_SPLITS, build_split
from slurpfood_prep.resplit import split_corpus
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.split_folder import read_description, read_split
from slurpfood_prep.splits import CONTROLS, cg
from slurpfood_prep.splits.kinds import KINDS, split_table
from slurpfood_prep.splits.sampling import without_leaks

QUICKSTART = ROOT / "corpora" / "quickstart"
ATOMS = ["scenario", "action"]


def made_up_corpus(seed=0, scenarios=3, actions=4):
    """Uneven intents, whose sentences repeat under other ids and in other spellings."""
    random, rows = np.random.default_rng(seed), []
    for scenario, action in product(range(scenarios), range(actions)):
        for sentence in range(random.integers(8, 14)):
            text = f"say {scenario} {action} {max(sentence, 1)}" + " now" * (sentence // 3)
            slots = ["a", "b", "c", "ab", "bc", "ac"][sentence // 2 % 6]
            for speaker, microphone in product(random.choice(6, 2, False), ("headset", "far")):
                name = f"{scenario}-{action}-{sentence}"
                rows.append(
                    {
                        "ID": f"{name}-{speaker}-{microphone}",
                        "duration": 1.0,
                        "wav": f"/audio/{name}-{speaker}-{microphone}.wav",
                        "scenario": f"s{scenario}",
                        "action": f"a{action}",
                        "intent": f"s{scenario}_a{action}",
                        "speaker": f"p{speaker}",
                        "sentence_id": name,
                        "transcript": text if sentence else text.upper() + "!",
                        "entities": " ".join(f"[{slot} : say]" for slot in slots),
                    }
                )
    return pd.DataFrame(rows)


corpora = st.builds(made_up_corpus, st.integers(0, 99), st.integers(2, 4), st.integers(3, 5))
seeds = st.integers(0, 2**32)
few = settings(max_examples=8)


def assert_sound(split):
    """Nothing leaks, no row repeats, and training has every scenario."""
    leaks = audit(split, ATOMS).leaks.loc[["recording", "sentence", "text", "wording"]]
    assert not leaks.any(axis=None)
    for table in split.values():
        assert len(table) and table["ID"].is_unique
        assert table["scenario"].isin(split["train"]["scenario"]).all()


def assert_fair(shifted, control):
    assert_sound(shifted)
    assert_sound(control)
    assert shifted["test"].equals(control["test"])
    assert len(shifted["train"]) == len(control["train"])


def pairings(table, column="intent"):
    return set(map(frozenset, zip(table[column], table[f"{column}_2"], strict=True)))


def similarities(split, atoms=ATOMS):
    overlaps = audit(split, atoms).overlaps
    return overlaps["similarity"].xs("train", level="first").droplevel("second")


@few
@given(corpora, seeds)
def test_oov_holds_out_intents_that_its_control_has(corpus, seed):
    shifted, control = split_table("oov", corpus, seed=seed)
    assert_fair(shifted, control)
    tested = set(shifted["test"]["intent"])
    assert tested.isdisjoint([*shifted["train"]["intent"], *shifted["dev"]["intent"]])
    assert tested <= set(control["train"]["intent"])


@settings(max_examples=3)
@given(corpora, seeds)
def test_cg_keeps_the_atoms_and_changes_the_compounds(corpus, seed):
    shifted, control = split_table("cg", corpus, seed=seed)
    assert_fair(shifted, control)
    assert shifted["test"]["action"].isin(shifted["train"]["action"]).all()
    assert all(s["dev"]["intent"].isin(s["train"]["intent"]).all() for s in (shifted, control))
    assert similarities(shifted)[ATOMS].min() > 0.9
    assert similarities(shifted)["intent"] < 0.29 and similarities(control)["intent"] > 0.96


@pytest.mark.parametrize("divergence", [0.3, 1.0])
def test_cg_follows_the_target_divergence(divergence):
    shifted, _ = split_table("cg", made_up_corpus(), divergence=divergence)
    assert 1 - similarities(shifted)["intent"] == pytest.approx(divergence, abs=0.05)


@few
@given(corpora, seeds)
def test_double_action_tests_new_pairings_of_known_intents(corpus, seed):
    shifted, control = split_table("da_cg", corpus, seed=seed)
    assert_fair(shifted, control)
    train, dev, test = shifted.values()
    assert pairings(test, "action").isdisjoint(pairings(train, "action") | pairings(dev, "action"))
    assert members(test, "intent").isin(members(train, "intent")).all()
    assert pairings(test) <= pairings(control["train"])
    assert members(control["train"], "wav").isin(members(train, "wav")).all()
    assert (test["intent_2"] == test["scenario"] + "_" + test["action_2"]).all()
    assert (test["duration"] == 2).all()


@few
@given(corpora, seeds)
def test_speakers_of_the_test_are_heard_by_the_control_alone(corpus, seed):
    shifted, control = split_table("speaker", corpus, seed=seed)
    assert_fair(shifted, control)
    tested = set(shifted["test"]["speaker"])
    assert tested.isdisjoint([*shifted["train"]["speaker"], *shifted["dev"]["speaker"]])
    assert tested <= set(control["train"]["speaker"])


@few
@given(corpora, seeds)
def test_the_microphone_tests_differ_in_the_microphone_alone(corpus, seed):
    (split,) = split_table("mic", corpus, seed=seed)
    assert_sound(split)
    assert {*split["train"]["microphone"], *split["dev"]["microphone"]} == {"headset"}
    twins = split["test_headset"]["ID"].str.replace("headset", "far")
    assert twins.tolist() == split["test_other"]["ID"].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_the_rows(kind):
    corpus = made_up_corpus(scenarios=2, actions=3)
    first, again, other = (split_table(kind, corpus, seed=seed)[0] for seed in (1, 1, 2))
    assert all(first[name].equals(again[name]) for name in first)
    assert set(first["train"]["ID"]) != set(other["train"]["ID"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_says_how_many_recordings_it_leaves_out_and_why(kind, caplog):
    caplog.set_level("INFO")
    corpus = made_up_corpus()
    lonely = corpus[:1].assign(ID="x", wav="x", sentence_id="x", transcript="x", action="x")
    corpus = pd.concat([corpus, lonely.assign(intent="x", scenario="x")])
    splits = split_table(kind, corpus)
    counts = [len(corpus) - members(pd.concat(one.values()), "wav").nunique() for one in splits]
    assert f"{kind} leaves out {counts[0]:,} of {len(corpus):,} recordings" in caplog.text
    assert sum(map(int, re.findall(r"^  (\d+): \w", caplog.text, re.MULTILINE))) == counts[0] > 0
    assert all(f"{CONTROLS[kind]} leaves out {count:,}," in caplog.text for count in counts[1:])


def test_pairs_grow_in_step_with_a_scenarios_intents():
    def split_of(intents):
        names = [str(row) for row in range(3 * intents)]
        table = pd.DataFrame({"ID": names, "wav": names, "duration": 1.0, "scenario": "all"})
        return split_table("da_cg", table.assign(intent=names[:intents] * 3))[0]

    small, large = split_of(60), split_of(180)
    assert len(large["train"]) < 3.3 * len(small["train"])
    assert not pairings(large["train"]) & pairings(large["test"])
    assert members(large["train"], "intent").nunique() == 180


def test_sentences_are_linked_through_ids_and_wordings_but_not_blanks():
    ids, texts = ["1", "1", "2", "", ""], ["a b", "c", "C!", "", ""]
    table = pd.DataFrame({"wav": list("vwxyz"), "sentence_id": ids, "transcript": texts})
    assert sentence_groups(table).tolist() == [0, 0, 0, 1, 2]
    kept = without_leaks({"train": table.iloc[[0, 3]], "dev": table[4:], "test": table[1:3]})
    assert [part["wav"].tolist() for part in kept.values()] == [["y"], ["z"], ["w", "x"]]


def test_three_slots_serve_as_atoms():
    slots = made_up_corpus(scenarios=2, actions=4).drop(columns="intent")
    number = slots["action"].str[1].astype(int)
    slots = slots.assign(action=slots.pop("scenario"), object=number // 2, location=number % 2)
    slots = slots.astype({"object": str, "location": str})
    found = similarities(split_table("cg", slots)[0], ["action", "object", "location"])
    assert found.drop("intent").min() > 0.95 and found["intent"] < 0.29
    shifted, _ = split_table("oov", slots)
    assert shifted["test"]["scenario"].equals(shifted["test"]["action"])


def test_fixed_phrases_can_still_be_split_by_speaker():
    corpus = made_up_corpus().drop(columns="sentence_id")
    shifted, _ = split_table("speaker", corpus.assign(transcript=corpus["intent"]), held_out=["p3"])
    assert set(shifted["test"]["speaker"]) == {"p3"}
    assert set(shifted["test"]["intent"]) <= set(shifted["train"]["intent"])


@pytest.mark.parametrize(
    ("kind", "change", "options", "reason"),
    [
        ("oov", lambda t: t.drop(columns=ATOMS), {}, "intents made of parts"),
        ("oov", lambda t: t[t["action"] == "a0"], {}, "a scenario with two intents"),
        ("oov", lambda t: t.assign(transcript=t["intent"]), {}, "three different sentences"),
        ("oov", lambda t: t, {"held_out": ["s0_a9"]}, "no intent is s0_a9"),
        ("oov", lambda t: t, {"held_out": [f"s0_a{n}" for n in range(4)]}, "left to train on"),
        ("cg", lambda t: t.assign(action=t["intent"]), {}, "nothing to recombine"),
        ("cg", lambda t: t.assign(transcript=t["intent"]), {}, "two different sentences"),
        ("cg", lambda t: t, {"atoms": ["scenario", "colour"]}, "no column is named colour"),
        ("cg", lambda t: t, {"held_out": ["s0_a0"]}, "--held_out is for oov and speaker"),
        ("cg", lambda t: t, {"close": "headset"}, "--close is for mic"),
        ("da_cg", lambda t: t[t["action"] < "a2"], {}, "a scenario with three intents"),
        ("speaker", lambda t: t.assign(speaker="ann"), {}, "there is only 'ann'"),
        ("speaker", lambda t: t.drop(columns="speaker"), {}, "no column is named speaker"),
        ("speaker", lambda t: t, {"held_out": [f"p{n}" for n in range(6)]}, "left to train on"),
        ("mic", lambda t: t.assign(ID=t.index.astype(str)), {}, "needs a microphone column"),
        ("mic", lambda t: t.assign(microphone=t["speaker"]), {}, "say with --close"),
        ("mic", lambda t: t.assign(microphone=t["speaker"]), {"close": "p0"}, "more than the mic"),
    ],
)
def test_a_split_that_the_data_cannot_support_is_refused(kind, change, options, reason):
    with pytest.raises(InputError, match=reason):
        split_table(kind, change(made_up_corpus()), **options)


@pytest.mark.parametrize("name", [name for name in SLURP_SPLITS if "slot" not in name])
def test_every_split_can_be_made_of_the_quickstart(name):
    split, description = build_split(name, QUICKSTART, lists="generated")
    assert_sound(split)
    assert description["name"] == name and not description["published"]


def test_the_quickstart_has_no_slots_to_recombine():
    with pytest.raises(InputError, match="has no entities"):
        build_split("slot_cg", QUICKSTART)


@pytest.mark.parametrize("name", ["da_cg", "da_non_cg"])
def test_max_pairs_keeps_every_pairing_and_the_whole_test(name):
    whole, _ = build_split(name, QUICKSTART, lists="generated")
    capped, _ = build_split(name, QUICKSTART, lists="generated", max_pairs=54)
    assert (len(capped["train"]), len(capped["dev"])) == (54, 12)
    assert pairings(capped["train"]) == pairings(whole["train"])
    assert capped["test"].equals(whole["test"])


def test_the_commands_split_a_manifest_and_audit_it(tmp_path):
    write_manifest(made_up_corpus(), tmp_path / "all.csv")
    out, run = tmp_path / "a $b, ü", CliRunner().invoke
    run(app, ["split", "oov", str(tmp_path / "all.csv"), "--output_folder", str(out)])
    assert read_description(out)["control"] == read_description(out / "control")["name"]

    split = read_split(out)
    write_manifest(pd.concat([split["train"], split["test"][:1]]), out / "train.csv")
    lines = [line.split() for line in run(app, ["audit", str(out)]).output.splitlines()]
    assert ["recording", "0", "(0)", "1", "(1)", "0", "(0)"] in lines
    with pytest.raises(InputError, match="would be overwritten"):
        split_corpus("speaker", out / "train.csv", out)


def test_a_folder_of_manifests_is_pooled_and_wrong_paths_are_named(tmp_path):
    corpus, out = made_up_corpus(), tmp_path / "out"
    parts = {"train": corpus[0::3], "dev": corpus[1::3], "test": corpus[2::3]}
    for name, rows in (parts | {"all": pd.concat(parts.values())}).items():
        write_manifest(rows, tmp_path / f"{name}.csv")
    split_corpus("oov", tmp_path, out)
    split_corpus("oov", tmp_path / "all.csv", tmp_path / "whole")
    assert (out / "test.csv").read_text() == (tmp_path / "whole" / "test.csv").read_text()
    for arguments, message in [
        (("oov", out, out), "would be overwritten"),
        (("oov", tmp_path, out / "dev.csv"), "dev.csv: is a file"),
        (("oov", QUICKSTART, out), "slurpfood prepare original"),
        (("ovo", tmp_path, out), "no kind of split 'ovo'"),
    ]:
        with pytest.raises(InputError, match=message):
            split_corpus(*arguments)


def test_the_audit_does_not_call_an_empty_column_free_of_leaks():
    split, _ = split_table("oov", made_up_corpus().assign(transcript=""))
    assert format_audit(audit(split, ATOMS)).endswith("absent or empty: transcript")


def test_nothing_here_imports_torch(tmp_path):
    script = f"""
import sys
from slurpfood.cli.splits import audit, prepare, split
from pathlib import Path
folder = Path({str(tmp_path)!r})
prepare("original", Path({str(QUICKSTART)!r}), folder)
split("speaker", folder / "test.csv", folder / "speaker")
audit(folder)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_too_many_compounds_are_refused_before_the_search():
    table = pd.MultiIndex.from_product([range(30), range(30)], names=["a", "b"]).to_frame(False)
    with pytest.raises(InputError, match="900 combinations"):
        cg.recombine(table, ["a", "b"], np.random.default_rng(0))
