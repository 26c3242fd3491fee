"""Our splits of SLURP's real annotations, against the published lists and the paper's table."""

import numpy as np
import pandas as pd
import pytest

from slurpfood_prep import published, slurp
from slurpfood_prep.audit import audit
from slurpfood_prep.download import matches
from slurpfood_prep.files import read_json
from slurpfood_prep.prepare import build_split
from slurpfood_prep.splits import cg

ATOMS = ["scenario", "action"]
LISTS = {
    "oov": ["OOV/train_oov", "OOV/dev_oov", "OOV/test"],
    "non_oov": ["OOV/train_non_oov", "OOV/dev_non_oov", "OOV/test"],
    "mic": [f"mic_mismatch/{name}" for name in ("train", "dev", "test_headset", "test_other")],
    "da_cg": ["DA_CG/train_cg", "DA_CG/dev_cg", "DA_CG/test"],
    "da_non_cg": ["DA_CG/train_non_cg", "DA_CG/dev_non_cg", "DA_CG/test"],
}
# Classes shared with the test and their similarity: action, scenario, intent; train, then dev.
TABLE_1 = {
    "original": "46 .995, 45 .991, 18 .998, 18 .997, 59 .998, 58 .994",
    "non_oov": "22 .711, 21 .709, 13 .833, 13 .812, 23 .880, 22 .865",
    "oov": "2 .315, 2 .329, 13 .833, 13 .811, 0 .000, 0 .000",
    "da_non_cg": "39 .974, 38 .957, 12 .997, 12 .998, 27 .736, 20 .558",
    "da_cg": "35 .925, 34 .917, 12 .997, 12 .998, 0 .000, 0 .000",
    "mic": "46 .995, 45 .990, 18 .998, 18 .997, 59 .998, 58 .994",
}


@pytest.fixture(scope="module")
def built(shared_data):
    lists = shared_data / "published_splits"
    return {
        name: build_split(name, shared_data / "slurp", audio=False, lists_folder=lists)
        for name in TABLE_1
    }


@pytest.fixture(scope="module")
def corpus(shared_data):
    return slurp.read_slurp(shared_data / "slurp")


def table_row(overlaps):
    cells = (f"{shared} {alike:.3f}" for shared, alike in overlaps.itertuples(index=False))
    return ", ".join(cells).replace("0.", ".")


@pytest.mark.parametrize("name", LISTS)
def test_the_lists_equal_the_published_ones_row_for_row(built, shared_data, name):
    split, description = built[name]
    for table, file in zip(split.values(), LISTS[name], strict=True):
        expected = pd.read_csv(shared_data / "published_splits" / f"{file}.csv")
        assert table["ID"].tolist() == expected["file_id"].tolist()
        assert table["scenario"].tolist() == expected["scenario"].tolist()
    assert description["published"]


@pytest.mark.parametrize("name", TABLE_1)
def test_the_audit_gives_table_1(built, name):
    overlaps = audit(built[name][0], ["action", "scenario"]).overlaps
    for _, against_one_test in overlaps.groupby("second"):
        assert table_row(against_one_test) == TABLE_1[name]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cg", "38 .833, 16 .855, 39 .384"), ("non_cg", "39 .928, 16 .939, 49 .971")],
)
def test_the_audit_gives_table_1_for_the_cg_dev_lists(corpus, shared_data, name, expected):
    dev, test = (
        corpus[corpus["ID"].isin(list(read_json(shared_data / "published_splits" / file)))]
        for file in published.LISTS[name][1:]
    )
    overlaps = audit({"train": dev, "dev": dev, "test": test}, ["action", "scenario"]).overlaps
    assert table_row(overlaps.xs("dev", level="first")) == expected


@pytest.mark.parametrize(
    ("name", "texts", "rows"), [("original", 6, 45), ("non_oov", 1, 2), ("da_cg", 1, 20)]
)
def test_the_audit_finds_the_published_leaks(built, name, texts, rows):
    leaks = audit(built[name][0], ATOMS).leaks
    assert leaks.loc["text", "train", "test"].tolist() == [texts, rows]
    assert not leaks.loc[["recording", "sentence"]].any(axis=None)


def test_the_pinned_checksums_are_those_of_the_real_files(shared_data):
    lists = shared_data / "published_splits"
    files = {lists / file: checksum for file, checksum in published.CHECKSUMS.items()}
    for name in ("devel.jsonl", "test.jsonl"):
        files[shared_data / "slurp" / name] = slurp.ANNOTATION_CHECKSUMS[name]
    checked = [matches(path, checksum) for path, checksum in files.items() if path.exists()]
    assert len(checked) >= 10 and all(checked)


@pytest.mark.parametrize("seed", [1234, 99])
def test_our_cg_split_beats_the_papers_on_both_counts(corpus, seed):
    shifted, control = cg.recombine(corpus, ATOMS, np.random.default_rng(seed))
    found, control_found = audit(shifted, ATOMS), audit(control, ATOMS)
    similarity = found.overlaps["similarity"].xs("train", level="first").droplevel("second")
    assert similarity[ATOMS].min() >= 0.92 and similarity["intent"] <= 0.28
    assert control_found.overlaps.loc[("intent", "train", "test"), "similarity"] >= 0.97
    assert len(control["train"]) == len(shifted["train"]) >= 32_651
    assert len(shifted["test"]) >= 1_480 and control["test"].equals(shifted["test"])
    assert (shifted["test"]["intent"].value_counts() >= 5).sum() >= 25
    assert all(shifted["test"][atom].isin(shifted["train"][atom]).all() for atom in ATOMS)
    assert not found.leaks.any(axis=None) and not control_found.leaks.any(axis=None)


@pytest.mark.parametrize("name", ["da_cg", "da_non_cg"])
def test_generated_pairs_of_slurp_do_not_leak(shared_data, name):
    split, description = build_split(name, shared_data / "slurp", audio=False, lists="generated")
    assert not audit(split, ATOMS).leaks.any(axis=None)
    assert not description["published"]
