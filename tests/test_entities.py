"""Entities in manifests, their words, their score, and the two shifts."""

import json
import logging
import os
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurpfood import statistics
from slurpfood.evaluation.external import ExternalPredictions
from slurpfood.report.page import write_report
from slurpfood.runs.fingerprint import table_digest
from slurpfood.runs.slu_f1 import as_scored, row_values, slu_f1
from slurpfood_prep.audit import audit
from slurpfood_prep.audit_text import format_audit
from slurpfood_prep.entities import (
    MARK,
    Entity,
    as_cell,
    as_slots,
    check_entities,
    entities_in,
    from_json,
    slot_types,
)
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.slurp import read_slurp
from slurpfood_prep.split_folder import write_split
from slurpfood_prep.splits import CONTROLS
from slurpfood_prep.splits.kinds import split_table
from slurpfood_prep.tagged import Tagged
from slurpfood_prep.words import joined, word_count, words_of

TYPES = ["date", "person", "place", "time"]
entities = st.lists(
    st.builds(Entity, st.sampled_from(TYPES), st.sampled_from(["a", "a b", "ab", "b c a"])),
    max_size=4,
)


def corpus(sentences=8):
    """Two recordings of each sentence, which has up to three of the types."""
    rows = []
    for types in (own for size in range(4) for own in combinations(TYPES, size)):
        for number in range(sentences):
            before = f"s{len(rows)}" + " please" * (number % 5)
            row = {
                "intent": ["set", "query"][number % 2],
                "transcript": " ".join([before, *types]),
                "entities": " ".join([before, *(f"[{slot} : {slot}]" for slot in types)]),
            }
            rows += [row, row]
    names = [f"r{number}" for number in range(len(rows))]
    return pd.DataFrame(rows).assign(ID=names, wav=[f"/absent/{n}.wav" for n in names], duration=1)


def write_lines(path, lines):
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [
        ("[time : ten]", "[time : ten]", 1),
        ("[time : ten]", "[date : ten]", 0),
        ("[time : ten]", "", 0),
        # One of two words and one of six characters: 2 hits, and errors of 2 * (1/2 + 1/6).
        ("[time : ten am]", "[time : ten pm]", 4 / (4 + 4 / 3)),
        # The word error rate may pass 1: two words too many, and six of nine characters.
        ("[time : ten]", "[time : at ten am]", 4 / (4 + 2 * (2 + 6 / 9))),
        # Of two of a type, it takes the nearest, and the other is missed in both counts.
        ("[date : monday] [date : friday]", "[date : friday]", 4 / (4 + 2)),
        ("[date : friday]", "[date : friday] [date : friday]", 4 / (4 + 2)),
        ("see [Person:Jo's] list", "[person : jo 's]", 1),
    ],
)
def test_slu_f1_of_worked_cases(true, predicted, expected):
    assert slu_f1([true, ""], [predicted, ""]) == pytest.approx(expected)


@given(st.lists(st.tuples(entities, entities), min_size=2, max_size=8))
def test_slu_f1_lies_in_its_interval(rows):
    true, predicted = ([as_cell(row[side]) for row in rows] for side in (0, 1))
    f1, low, high = statistics.f1_interval(row_values(true, predicted), range(len(rows)))
    assert -1e-9 <= low <= f1 + 1e-9 and f1 - 1e-9 <= high <= 1 + 1e-9
    assert slu_f1(true, true) == pytest.approx(float(any(true)))


def test_the_interval_is_as_wide_as_the_bootstraps():
    random = np.random.default_rng(0)
    cells = np.array(["", "[a : x]", "[a : x y]", "[a : x] [b : z]"])
    true = random.choice(cells, 300)
    predicted = np.where(random.random(300) < 0.7, true, random.choice(cells, 300))
    _, low, high = statistics.f1_interval(row_values(true, predicted), range(300))
    draws = [slu_f1(true[rows], predicted[rows]) for rows in random.integers(300, size=(400, 300))]
    assert [low, high] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.01)


@pytest.mark.parametrize(
    ("name", "key", "column", "expected"),
    [
        ("gold_hermit", "slurp_id", "sentence_id", 81.38),
        ("multi_slurp_hermit", "file", "ID", 70.83),
    ],
)
def test_slu_f1_is_that_of_slurps_scorer(shared_data, name, key, column, expected):
    path = Path(os.environ.get("SLURP_REPOSITORY", shared_data / "slurp"))
    path /= f"experiments/predictions/{name}_predictions.jsonl"
    if not path.is_file():
        pytest.skip("SLURP_REPOSITORY names no clone of SLURP's repository")
    rows = read_slurp(shared_data / "slurp").query("subset == 'test'")
    true = dict(zip(rows[column], rows["entities"], strict=True))
    lines = list(map(json.loads, path.read_text().splitlines()))
    predicted = [as_cell(from_json(line["entities"])) for line in lines]
    assert round(100 * slu_f1([true[line[key]] for line in lines], predicted), 2) == expected


def test_slurps_entities_come_from_its_tokens_or_its_annotation(tmp_path):
    tokens = [{"surface": word} for word in ("ring", "Jo", "'s", "mum")]
    marked = "ring [person : jo's] [relation : mum]"
    spans = [{"span": [1, 2], "type": "person"}, {"span": [3], "type": "relation"}]
    forms = {
        "train": [{"sentence_annotation": marked}, {}, {"sentence_annotation": "ring jo's mum"}],
        "devel": [{"tokens": tokens, "entities": spans}],
        "test": [{"tokens": tokens, "entities": []}],
    }
    said = {"sentence": "ring jo's mum", "scenario": "phone", "action": "call", "slurp_id": 1}
    for name, own in forms.items():
        lines = [said | one | {"recordings": [{"file": f"{name}{n}"}]} for n, one in enumerate(own)]
        write_lines(tmp_path / f"{name}.jsonl", lines)
    cells = read_slurp(tmp_path)["entities"].tolist()
    assert cells == [marked, "?", "", "ring [person : jo 's] [relation : mum]", ""]
    assert Tagged.of_row("ring jo's mum", cells[0]) == Tagged.of_row("ring jo's mum", cells[3])


@given(entities)
def test_entities_survive_a_cell_and_an_answer(own):
    assert entities_in(as_cell(own)) == own
    assert sorted(from_json(as_slots(own))) == sorted(own)


def test_a_json_manifest_may_list_its_entities(tmp_path):
    listed = [{"type": "time", "filler": "five"}]
    entries = {"a": listed, "b": {"time": "five"}, "c": [], "d": ["of", "another", "kind"]}
    path = tmp_path / "test.json"
    path.write_text(json.dumps({k: {"wav": k, "entities": v} for k, v in entries.items()}))
    assert read_manifest(path)["entities"].tolist() == [
        *["[time : five]"] * 2,
        "",
        "of another kind",
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("at [time : five", "are written as"),
        ("at [time five]", "are written as"),
        ("time: five", "are written as"),
        ("O O B-time", "are written as"),
        ("time=five", "are written as"),
        ('[{"type": "time", "filler": "five"}]', "are written as"),
        ("at [time : ]", "with no words"),
        ("at [Time : five]", "is also spelt 'time'"),
    ],
)
def test_a_mistake_in_entities_is_named(cell, message):
    table = pd.DataFrame({"ID": ["good", "bad"], "entities": ["[time : six]", cell]})
    with pytest.raises(InputError, match=f"(?s){message}") as refusal:
        check_entities({"train.csv": table})
    assert "bad" in str(refusal.value)


def test_entities_alone_are_found_in_the_transcript():
    tagged = Tagged.of_row("Move Monday's lunch to Friday!", "[date : friday] [date : Monday's]")
    assert tagged.entities == [("date", "monday's"), ("date", "friday")]
    assert Tagged.of_row("hello", "?").spans is None
    assert Tagged.of_row("hello", "").spans == []
    with pytest.raises(LookupError, match=r"\[date : today\] is not in its transcript"):
        Tagged.of_row("see you today", "[date : today] [date : today]")


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("Wake me at 7:00 a.m.", "en", "wake me at seven am"),
        ("Wake me at 7am, OK?", None, "wake me at 7am ok"),
        (
            "Don't pay 1,200 on May 21st.",
            "en",
            "don't pay one thousand two hundred on may twenty first",
        ),
        ("Is $20 50%?", "en", "is twenty dollars fifty percent"),
        ("At 9a.m. in 1990", "en", "at nine am in nineteen ninety"),
        ("-5 or 20.5 at 7:05", "en", "minus five or twenty point five at seven oh five"),
        ("7.30 on 5551234", "en", "seven thirty on five five five one two three four"),
        ("Set it to -5.", None, "set it to -5"),
        ("7,5 und 1.000", "de", "sieben komma fünf und eintausend"),
        ("meet < unk > in the U. S.", "en", "meet in the u. s."),
        ("Weck mich um 21 Uhr.", "de", "weck mich um einundzwanzig uhr"),
    ],
)
def test_a_recognisers_text_is_read_as_slurp_writes(text, language, expected):
    assert joined(words_of(text, language)) == expected


@pytest.mark.parametrize(
    "cell",
    [
        "at [t : 7 p.m.]",
        "to [t : Washington, D.C.]",
        "调到[t : 50度]",
        "打开[t : QQ音乐]吧",
        "allume l'[room : entrée]",
    ],
)
def test_a_perfect_tagger_scores_one_on_the_words_that_a_test_has(cell):
    transcript = MARK.sub(r"\2", cell)
    tagged = Tagged.of_row(transcript, cell)
    assert tagged.words == words_of(transcript)
    assert slu_f1([cell], [as_scored(tagged.entities)]) == 1


def test_another_sentence_does_not_replace_the_transcript():
    tagged = Tagged.of_row("wake me at six on friday", "[time : six] and [date : friday]")
    assert (len(tagged.words), len(tagged.spans)) == (6, 2)
    with pytest.raises(LookupError):
        Tagged.of_row("wake at five", "wake at [time : six]")


def test_a_copy_of_the_manifests_entities_is_no_prediction(manifest, tmp_path):
    rows = read_manifest(manifest)
    rows.assign(prediction=rows["intent"]).to_csv(tmp_path / "own.csv", index=False)
    assert "slu_f1" not in ExternalPredictions(tmp_path / "own.csv", manifest).score


def test_entities_make_no_other_test_set_for_a_model_of_intents():
    assert table_digest(corpus(), False) == table_digest(corpus().drop(columns="entities"), False)


def test_slot_cg_tests_seen_types_in_unseen_combinations():
    shifted, control = split_table("slot_cg", corpus())
    sets = {name: set(slot_types(rows["entities"])) for name, rows in shifted.items()}
    assert min(map(len, sets["test"])) > 1
    assert not sets["test"] & (sets["train"] | sets["dev"])
    assert set().union(*sets["test"]) <= set().union(*sets["train"])
    assert sets["test"] <= set(slot_types(control["train"]["entities"]))
    similarity = audit(shifted, []).slots["similarity"]
    assert similarity["slot set", "train", "test"] == 0
    assert "slot set" in format_audit(audit(shifted, []))
    assert similarity["slot type", "train", "test"] > 0.9
    check_control(shifted, control)


@given(st.integers(0, 2**16))
@settings(max_examples=5)
def test_length_tests_sentences_longer_than_any_in_training(seed):
    shifted, control = split_table("length", corpus(), seed=seed)
    words = audit(shifted, []).lengths
    assert words["most"][["train", "dev"]].max() < words["fewest"]["test"]
    assert control["train"]["transcript"].map(word_count).max() >= words["fewest"]["test"]
    check_control(shifted, control)


def check_control(shifted, control):
    assert control["test"].equals(shifted["test"])
    assert Counter(control["train"]["intent"]) == Counter(shifted["train"]["intent"])
    for split in (shifted, control):
        for first, second in combinations(split.values(), 2):
            assert set(first["transcript"]).isdisjoint(second["transcript"])


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("slot_cg", lambda rows: rows.drop(columns="entities"), "has no entities"),
        (
            "slot_cg",
            lambda rows: rows.assign(entities="[time : x]"),
            "no combination of slot types",
        ),
        ("length", lambda rows: rows.drop(columns="transcript"), "no column is named transcript"),
        ("length", lambda rows: rows.assign(transcript=rows["ID"]), "none is long"),
    ],
)
def test_a_corpus_that_cannot_be_shifted_is_told_why(kind, change, message):
    with pytest.raises(InputError, match=message):
        split_table(kind, change(corpus()))


@pytest.fixture
def manifest(tmp_path):
    rows = corpus().assign(scenario="alarm", action=lambda rows: rows["intent"])
    rows = rows.assign(intent="alarm_" + rows["action"], sentence_id=rows.index // 2)
    write_manifest(rows, tmp_path / "test.csv")
    return tmp_path / "test.csv"


def test_score_takes_entities_in_each_of_its_formats(manifest, tmp_path, caplog):
    rows = read_manifest(manifest)
    rows["found"] = [entities_in(cell)[:2] for cell in rows["entities"]]
    expected = slu_f1(rows["entities"], map(as_cell, rows["found"]))
    assert 0.5 < expected < 1

    def slurps(row):
        listed = [entity._asdict() for entity in row.found]
        return {"scenario": row.scenario, "action": row.action, "entities": listed}

    def scored(lines):
        path = write_lines(tmp_path / "lines.jsonl", lines)
        return ExternalPredictions(path, manifest).score["slu_f1"]

    table = rows[["ID"]].assign(
        prediction=rows["intent"], predicted_entities=rows["found"].map(as_cell)
    )
    table.to_csv(tmp_path / "own.csv", index=False)
    each = list(rows.itertuples())
    by_file = [slurps(row) | {"file": f"{row.ID}.wav"} for row in each]
    scores = [
        ExternalPredictions(tmp_path / "own.csv", manifest).score["slu_f1"],
        scored(
            {"file": row.wav, "intent": row.intent, "confidence": 1, "slots": as_slots(row.found)}
            for row in each
        ),
        scored(by_file),
        scored(slurps(row) | {"slurp_id": row.sentence_id} for row in each),
    ]
    assert [own["value"] for own in scores] == pytest.approx([expected] * 4)
    assert [own["n"] for own in scores] == [240, 240, 240, 120]
    with caplog.at_level(logging.WARNING):
        assert scored(by_file[:-1])["value"] < expected
    assert "no line for 1 of" in caplog.text
    with pytest.raises(InputError, match="no line for 9 of"):
        scored(by_file[:-9])


def test_the_report_gives_slu_f1_and_its_gap(manifest, tmp_path):
    rows, expected = read_manifest(manifest), {}
    for name, kept in (("slot_cg", 1), ("non_slot_cg", 2)):
        write_split({"test": rows}, tmp_path / name, {"name": name, "control": CONTROLS.get(name)})
        found = [as_cell(entities_in(cell)[:kept]) for cell in rows["entities"]]
        expected[name] = slu_f1(rows["entities"], found)
        table = rows[["ID"]].assign(prediction=rows["intent"], predicted_entities=found)
        table.to_csv(tmp_path / "own.csv", index=False)
        external = ExternalPredictions(tmp_path / "own.csv", tmp_path / name / "test.csv")
        external.add_to(tmp_path / "runs", "own", seed=1)
    tables = {table.title: table.rows[0][1:] for table in write_report(tmp_path / "runs")}
    control, shifted = tables["SLU-F1"]
    assert [shifted.value, control.value] == pytest.approx(list(expected.values()))
    (gap,) = tables["SLU-F1 gap"]
    assert 0 < gap.low < gap.value == pytest.approx(control.value - shifted.value)
    assert "slot_cg, intent: entities" in (tmp_path / "runs" / "report.html").read_text()
