import numpy as np
import pandas as pd
import pytest

from slurpfood.paths import ROOT
from slurpfood.runs.folder import claim
from slurpfood.runs.identity import Fingerprint
from slurpfood.runs.predictions import Scored, scores_of, with_heads
from slurpfood.runs.reader import read_runs
from slurpfood.runs.writer import score_lines, writing_tests
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import write_json
from slurpfood_prep.manifest import write_manifest

STORED = ROOT / "tests/stored/format_1"


def test_what_a_model_scored_is_written_and_read_back(tmp_path):
    parts = {"iced_tea_S": ["iced_tea", "S"], "iced_tea_L": ["iced_tea", "L"]}
    manifest = pd.DataFrame({"ID": list("abcd"), "wav": list("abcd"), "duration": 1.0})
    scored = Scored(
        ["c", "a", "b"],  # d could not be heard
        np.log([[0.3, 0.7], [0.9, 0.1], [0.6, 0.4]]) + 5,
        accepted=[True, True, False],
        texts={"heard": ["=large", "small", ""]},
    )
    table = scored.table(manifest, ["iced_tea_S"] * 4, list(parts))
    table = with_heads(table, ["drink", "size"], parts)
    write_manifest(manifest, tmp_path / "manifests/test.csv")
    with writing_tests(tmp_path, {"test": table}, {"tests": {"test": scores_of(manifest, table)}}):
        assert not (tmp_path / "results.json").exists()

    (run,), _ = read_runs(tmp_path)
    answers = run.tests["test"].predictions
    assert answers["confidence"].fillna(-1).tolist() == [0.9, 0.6, 0.7, -1]
    assert answers["accepted"].tolist() == [True, False, True, False]
    assert answers["heard"].tolist() == ["small", "", "=large", ""]
    (line,) = score_lines(run.results)
    assert line.startswith("test: accuracy 50.0%")
    assert line.endswith(
        "drink 75.0%; size 50.0%; right and accepted 25.0%; calibration error 40.0%"
    )


def test_a_stored_fingerprint_is_read_by_todays_keys_and_still_owns_its_folder(tmp_path):
    run, grid = Fingerprint.read(STORED / "run"), Fingerprint.read(STORED / "kshot_run")
    assert (run.front_end, run.processes, run.settings["lr"]) == ("f5ea9cc2ccd872cb", 1, 0.001)
    assert (run.subsets["dev"], grid.subsets["dev"]) == ("f7011bfd6a41e0b6", "527555f9984f50be")
    assert not any(" " in key for key in run.settings | grid.settings)

    flat = {"snr_db": [5, 30], "the digest of the code": "abc"}
    write_json({"format": 1, "fingerprint": flat}, tmp_path / "run.json")
    write_json({}, tmp_path / "results.json")
    with claim(tmp_path, Fingerprint({"snr_db": (5, 30)}, code="abc")):
        assert Fingerprint.read(tmp_path).code == "abc"
    write_json({"format": 3}, tmp_path / "run.json")
    with pytest.raises(InputError, match="A newer slurpfood"):
        Fingerprint.read(tmp_path)
