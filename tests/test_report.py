import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import soundfile
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from slurpfood.cli import app
from slurpfood.explain.words import OCCLUDED_NOTE
from slurpfood.report.page import write_report
from slurpfood.report.table import Table
from slurpfood.report.table_files import TableFiles
from slurpfood.runs.identity import Fingerprint
from slurpfood.runs.sweep_record import SweepRecord
from slurpfood.statistics import Estimate
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import read_json, write_json
from slurpfood_prep.manifest import write_manifest
from slurpfood_prep.tables import read_table, write_table

ROWS = 200
MARKUP = [
    "<script>alert(1)</script>",
    '=HYPERLINK("x")',
    r"\input{x} 50% $a_b$ & #1 ~^",
    "[a](b) | *c* _d_ `e` &amp;",
]


def manifest_of(prefix="clip", scenarios=("alarm", "play"), **columns):
    table = pd.DataFrame({"ID": [f"{prefix}{row:03}" for row in range(ROWS)], "duration": 1.0})
    table["wav"] = "/absent/" + table["ID"]
    table["sentence_id"] = table.index // 2
    table["scenario"] = [scenarios[sentence % len(scenarios)] for sentence in table["sentence_id"]]
    table["intent"] = table["scenario"] + "_query"
    table["transcript"] = "sentence " + table["sentence_id"].astype(str)
    return table.assign(**columns)


def make_run(folder, right, split="oov", manifest=None, published=False, **settings):
    """A run that gets its first `right` rows right; a dict of such counts makes several tests."""
    counts = right if isinstance(right, dict) else {"test": right}
    for test, count in counts.items():
        rows = manifest_of(test) if manifest is None else manifest
        write_manifest(rows, folder / "manifests" / f"{test}.csv")
        said = rows["scenario"].where(rows.index < count, "news")
        answers = {"ID": rows["ID"], "label": rows["scenario"], "prediction": said}
        table = pd.DataFrame(answers).assign(confidence=rows.index / ROWS)
        write_table(table, folder / f"predictions_{test}.csv")
    description = {"format": 1, "name": split, "published": published}
    description["control"] = {"oov": "non_oov", "tea_cg": "tea_plain"}.get(split)
    write_json(description, folder / "manifests" / "split.json")
    results = {
        "format": 1,
        "split": description,
        "tests": {test: {} for test in counts},
        "history": [{"epoch": 1, "train_loss": 1.0, "dev_loss": np.nan, "dev_accuracy": 0.5}],
        "settings": {"encoder": "wavlm", "seed": 1, "output_folder": str(folder), **settings},
    }
    write_json(results, folder / "results.json")


def add_fingerprint(folder, settings=(), **digests):
    Fingerprint({"recipe": "slurp_ood", **dict(settings)}, **digests).write(folder)


def table(folder, name):
    return pd.read_csv(folder / "report_tables" / f"{name}.csv", index_col=0)


def page_of(folder):
    return (folder / "report.html").read_text("utf-8")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())


def slurpfood(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_gaps_and_differences_are_those_of_the_predictions(tmp_path):
    for seed in (1, 2):
        for loss, control, shifted in [("topk", 180, 140), ("nll", 180, 100)]:
            for split, right in [("non_oov", control), ("oov", shifted)]:
                folder = tmp_path / f"{split}{right}{loss}{seed}"
                make_run(folder, right + 2 * seed, split, loss=loss, seed=seed)
    assert "wavlm, topk" in slurpfood("report", tmp_path)

    scores = table(tmp_path, "oov_scores")
    assert scores.loc["wavlm", ["non_oov", "oov", "Gap", "Seeds"]].tolist() == [91.5, 51.5, 40, 2]
    assert 25 < scores.loc["wavlm", "Gap low"] < 35
    topk = table(tmp_path, "oov_differences").loc["wavlm, topk"]
    assert topk[["non_oov", "oov", "Gap", "On oov"]].tolist() == [0, 20, -20, "better"]

    slurpfood("report", tmp_path, "--baseline", "wavlm, topk")
    assert table(tmp_path, "oov_differences").loc["wavlm", "On oov"] == "worse"
    with pytest.raises(InputError, match=r"No system is named 'best'(?s:.*)wavlm, topk"):
        write_report(tmp_path, "best")


def test_dev_accuracy_is_that_of_the_epoch_that_was_tested(tmp_path):
    make_run(tmp_path, 100)
    results = read_json(tmp_path / "results.json") | {"best_epoch": 1}
    results["history"].append(results["history"][0] | {"epoch": 2, "dev_accuracy": 0.25})
    write_json(results, tmp_path / "results.json")
    write_report(tmp_path)
    assert table(tmp_path, "dev_accuracy")["oov"].tolist() == [50]


def test_a_small_gain_or_a_single_seed_is_not_called_simply_better(tmp_path):
    for name, right in [("a", 100), ("b", 102), ("c", 150)]:
        make_run(tmp_path / name, right, encoder=name)
    write_report(tmp_path)
    verdicts = table(tmp_path, "oov_differences")["On oov"]
    assert verdicts.tolist() == ["no clear difference", "better, on one seed"]


def test_the_microphone_gap_is_between_two_tests_of_one_run(tmp_path):
    make_run(tmp_path / "run", {"test_headset": 180, "test_other": 120}, "mic")
    write_report(tmp_path)
    assert table(tmp_path, "gap").loc["wavlm", "mic other"] == 30


@pytest.mark.parametrize(
    "other",
    [manifest_of("other"), manifest_of(duration=2.0), manifest_of(scenarios=("play", "alarm"))],
    ids=["recordings", "audio", "labels"],
)
def test_runs_on_different_test_sets_are_never_compared(tmp_path, other):
    make_run(tmp_path / "a", 100, manifest=manifest_of())
    make_run(tmp_path / "b", 150, manifest=other, loss="topk")
    make_run(tmp_path / "c", 180, "non_oov", manifest=other)
    overview = write_report(tmp_path)
    assert [one.title for one in overview] == ["Accuracy"]
    assert {"oov (test set 1)", "oov (test set 2)"} < set(overview[0].header)


def test_a_copy_of_the_corpus_with_other_sound_is_another_test_set(tmp_path):
    runs = [("a", "/a", "clean"), ("b", "/moved", "clean"), ("c", "/c", "noisy"), ("d", "/a", "")]
    runs.append(("e", "/moved", "overwritten"))
    for name, wav, audio in runs:
        make_run(tmp_path / name, 100, manifest=manifest_of(wav=wav), encoder=name)
        fingerprint = {"the digest of test.csv and its audio": audio}
        write_json({"format": 1, "fingerprint": fingerprint}, tmp_path / name / "run.json")
    write_report(tmp_path)
    assert table(tmp_path, "difference_from_a").index.tolist() == ["b", "d"]


def test_only_runs_that_differ_in_seed_alone_are_pooled(tmp_path, caplog):
    make_run(tmp_path / "a", 100, lr=0.1)
    make_run(tmp_path / "b", 120, lr=0.2, seed=2)
    make_run(tmp_path / "c", 140, lr=0.2, seed=3)
    write_manifest(manifest_of("more"), tmp_path / "c" / "manifests" / "train.csv")
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    write_report(tmp_path)
    assert table(tmp_path, "oov_scores")["Seeds"].to_dict() == {
        "wavlm, lr=0.1": 1,
        "wavlm, lr=0.2, training set 1": 1,
        "wavlm, lr=0.2, training set 2": 1,
    }
    assert "copy: repeats" in caplog.text


def test_runs_whose_yaml_or_run_options_differ_are_not_seeds_of_one_system(tmp_path):
    for seed, (width, processes) in enumerate([(64, 1), (64, 1), (128, 1), (64, 4)]):
        make_run(tmp_path / str(seed), 100, seed=seed)
        fingerprint = {"backbone": f"!new:Gru width: {width}", "the number of processes": processes}
        write_json({"format": 1, "fingerprint": fingerprint}, tmp_path / str(seed) / "run.json")
    write_report(tmp_path)
    assert table(tmp_path, "oov_scores")["Seeds"].to_dict() == {
        "wavlm, backbone 1, processes=1": 2,
        "wavlm, backbone 2, processes=1": 1,
        "wavlm, backbone 1, processes=4": 1,
    }


@pytest.mark.parametrize("in_a_sweep", [False, True])
def test_methods_that_are_objects_in_yaml_are_named_and_compared(tmp_path, in_a_sweep):
    focal, moved = "!name:mine.focal_loss gamma: {}", "!name:theirs.focal_loss gamma: 2"
    losses = ["nll", focal.format(2), focal.format(2), focal.format(0.5), moved, "!ref <hinge>"]
    for seed, loss in enumerate(losses):
        folder = tmp_path / str(seed)
        make_run(folder, 100 + 10 * seed, seed=seed, **({} if seed else {"loss": loss}))
        add_fingerprint(folder, {"loss": loss, "train_logger": f"!new:Logger{seed}"})
        if in_a_sweep:
            SweepRecord("wavlm", planned=seed).write(folder)
    write_report(tmp_path)
    assert table(tmp_path, "oov_differences")["oov"].to_dict() == {
        "wavlm, loss=focal_loss, loss.gamma=2, loss 1": 7.5,
        "wavlm, loss=focal_loss, loss.gamma=0.5": 15,
        "wavlm, loss=focal_loss, loss.gamma=2, loss 2": 20,
        "wavlm, loss=hinge": 25,
    }


def test_a_script_of_ones_own_and_the_robust_setting_name_their_systems(tmp_path):
    make_run(tmp_path / "a", 120, script="/mine/dro.py")
    make_run(tmp_path / "b", 140, robust=True, pooling="attentive", augment=True)
    make_run(tmp_path / "c", 100, robust=False, script=None)
    write_report(tmp_path)
    differences = table(tmp_path, "difference_from_wavlm")["oov"]
    assert differences.to_dict() == {"wavlm, script=dro.py": 10, "wavlm, robust": 20}


@pytest.mark.parametrize(
    ("subset", "edit", "noun"),
    [
        ("train", {"transcript": "corrected"}, "training set"),
        ("train", {"scenario": "play"}, "training set"),
        ("dev", {"transcript": "corrected"}, "dev set"),
    ],
)
def test_runs_that_saw_other_rows_are_named_apart_and_keep_their_controls(
    tmp_path, subset, edit, noun
):
    runs = [("oov", {}, 100), ("oov", edit, 120), ("non_oov", edit, 130), ("non_oov", {}, 180)]
    for seed, (split, columns, right) in enumerate(runs):
        make_run(tmp_path / str(seed), right, split, seed=seed)
        rows = manifest_of("seen", wav=f"/moved/{seed}", **columns)
        rows = rows[:150] if split == "oov" else rows[50:]
        write_manifest(rows, tmp_path / str(seed) / "manifests" / f"{subset}.csv")
    write_report(tmp_path)
    gaps = table(tmp_path, "gap")["oov"].to_dict()
    assert gaps == {f"wavlm, {noun} 1": 40, f"wavlm, {noun} 2": 5}


def test_runs_of_other_code_are_named_apart_and_keep_their_controls(tmp_path):
    for seed, code in enumerate(["first", "first", "edited", None]):
        for split, right in [("oov", 100), ("non_oov", 120 + 20 * seed)]:
            make_run(folder := tmp_path / f"{seed}{split}", right, split, seed=seed)
            add_fingerprint(folder, **({"code": code} if code else {}))
    make_run(tmp_path / "copied without run.json", 100, seed=9)
    write_report(tmp_path)
    gaps = table(tmp_path, "gap")["oov"].to_dict()
    assert gaps == {"wavlm, code 1": 15, "wavlm, code 2": 30, "wavlm, code 3": 40}


@pytest.mark.parametrize(("source", "seeds"), [("mine", [1, 1]), (None, [2])])
def test_other_pretrained_weights_are_another_system_but_random_ones_are_seeds(
    tmp_path, source, seeds
):
    for seed in (1, 2):
        make_run(tmp_path / str(seed), 100, seed=seed, encoder_source=source)
        add_fingerprint(tmp_path / str(seed), front_end=str(seed))
    write_report(tmp_path)
    assert table(tmp_path, "oov_scores")["Seeds"].tolist() == seeds


def test_runs_that_share_only_one_of_their_tests_are_named_apart_too(tmp_path):
    make_run(tmp_path / "a", 100, lr=0.1)
    make_run(tmp_path / "b", {"test": 120, "test_more": 50}, lr=0.2, seed=2)
    write_report(tmp_path)
    assert table(tmp_path, "accuracy")["oov"].to_dict() == {
        "wavlm, lr=0.1": 50,
        "wavlm, lr=0.2": 60,
    }


def test_a_noisy_twin_of_the_test_and_a_control_of_any_name_give_gaps(tmp_path):
    rows = manifest_of().drop(columns=["sentence_id", "transcript", "intent"])
    for loss, gain in [("nll", 0), ("topk", 40)]:
        for split, clean in [("tea", 180), ("tea_cg", 120), ("tea_plain", 170)]:
            folder, counts = tmp_path / (split + loss), {"test": clean, "test_street": 80 + gain}
            make_run(folder, counts, split, rows, loss=loss, target="drink+size")
            for test, step in [("test", 1), ("test_street", -1)]:
                moved = rows.assign(wav=[f"/{test}/{n:03}" for n in range(ROWS)[::step]])
                moved = moved.rename(columns={"scenario": "drink"})
                write_manifest(moved, folder / "manifests" / f"{test}.csv")
    write_report(tmp_path)
    gaps = table(tmp_path, "gap").loc["wavlm, two heads"]
    assert gaps[["tea street, drink+size", "tea_cg, drink+size"]].tolist() == [50, 25]
    assert gaps["tea_cg street, drink+size"] == 0
    topk = table(tmp_path, "tea_street_drink_size_differences").loc["wavlm, topk, two heads"]
    assert topk[["tea, drink+size", "tea street, drink+size", "Gap"]].tolist() == [0, 20, -20]
    assert topk["tea, drink+size low"] < 0 < topk["tea, drink+size high"]


def test_confidence_refusals_and_heads_are_given_for_the_control_and_the_shift(tmp_path):
    for split, right, accepted in [("non_oov", 180, 170), ("oov", 100, 60)]:
        make_run(tmp_path / split, right, split)
        path = tmp_path / split / "predictions_test.csv"
        rows = read_table(path).assign(confidence=0.9, accepted=np.arange(ROWS) < accepted)
        sizes = np.where(rows.index < right + 10, "S", "L")
        write_table(rows.assign(label_size="S", prediction_size=sizes), path)
    make_run(tmp_path / "earlier", 100, encoder="whisper")
    write_report(tmp_path)
    confidence = table(tmp_path, "oov_confidence")
    measures = "Calibration error", "Right and accepted"
    columns = [f"{measure}, {split}" for measure in measures for split in ("non_oov", "oov")]
    assert confidence.loc["wavlm", columns].tolist() == [0, 40, 85, 30]
    assert confidence.loc["whisper", columns].notna().tolist() == [False, True, False, False]
    heads = table(tmp_path, "oov_heads")
    assert heads[["size: non_oov", "size: oov"]].T.to_dict("list") == {"wavlm": [95, 55]}

    figures = sorted((tmp_path / "report_figures").glob("*.pdf"))
    names = ["non_oov_learning_curves", "oov_accuracy", "oov_learning_curves"]
    assert [path.stem for path in figures] == names
    assert all(b"/FontFile2" in path.read_bytes() for path in figures)  # text in a TrueType font


def test_a_recording_with_no_answer_is_wrong_and_is_no_class(tmp_path):
    make_run(tmp_path, ROWS)
    predictions = read_table(tmp_path / "predictions_test.csv")
    predictions.loc[[0, 2], ["prediction", "confidence"]] = ""
    write_table(predictions, tmp_path / "predictions_test.csv")
    write_report(tmp_path)
    assert table(tmp_path, "oov_scores").loc["wavlm", ["oov", "Macro F1, oov"]].tolist() == [
        99,
        99.5,
    ]
    assert table(tmp_path, "oov_confusions_of_wavlm")["(no answer)"].tolist() == [1, 1]
    files = tmp_path / "predictions_test.csv", tmp_path / "manifests" / "test.csv"
    assert json.loads(slurpfood("score", *files))["accuracy"] == 0.99


def test_many_classes_have_their_confusions_listed(tmp_path):
    make_run(tmp_path, ROWS - 3, manifest=manifest_of(scenario=[f"c{n}" for n in range(ROWS)]))
    write_report(tmp_path)
    listed = table(tmp_path, "oov_confusions_of_wavlm").sort_index().reset_index()
    assert listed.to_numpy().tolist() == [[f"c{n}", "news", 1] for n in (197, 198, 199)]


def test_another_target_is_named_and_gets_no_figure_from_the_paper(tmp_path):
    manifest = manifest_of()
    make_run(tmp_path, 100, manifest=manifest, published=True)
    manifest = manifest.assign(action=manifest["scenario"], scenario="other")
    write_manifest(manifest, tmp_path / "manifests" / "test.csv")
    accuracy, *_ = write_report(tmp_path)
    assert (accuracy.header, len(accuracy.rows)) == (["System", "oov, action"], 1)


@pytest.mark.parametrize("published", [True, False])
def test_the_papers_figures_stand_only_beside_its_lists(tmp_path, published):
    make_run(tmp_path / "a", 100, published=published)
    make_run(tmp_path / "b", 180, "non_oov", published=published)
    write_report(tmp_path)
    assert table(tmp_path, "gap")["oov"].get("Paper: WavLM") == (32.9 if published else None)
    assert ("Paper" in page_of(tmp_path)) == published


def test_errors_are_broken_down_and_mistakes_can_be_heard(tmp_path):
    soundfile.write(tmp_path / "tone.wav", np.sin(np.arange(16_000) / 5), 16_000)
    make_run(tmp_path / "run", 102, manifest=manifest_of(wav=str(tmp_path / "tone.wav")))
    write_manifest(manifest_of("train", ["alarm"]), tmp_path / "run" / "manifests" / "train.csv")
    write_report(tmp_path)

    by_class = table(tmp_path, "oov_accuracy_by_scenario")["wavlm"]
    assert by_class.to_dict() == {"alarm": 52, "play": 50}
    held_out = table(tmp_path, "oov_accuracy_by_held_out_intent")["wavlm"]
    assert held_out.to_dict() == {"play_query": 50}
    confusions = table(tmp_path, "oov_confusions_of_wavlm")
    assert confusions.loc["alarm"].to_dict() == {"alarm": 52, "play": 0, "news": 48}
    mistakes = table(tmp_path, "oov_most_confident_mistakes_of_wavlm")
    assert mistakes.index.tolist() == [f"sentence {number}" for number in range(99, 94, -1)]

    page = page_of(tmp_path)
    (clip,) = json.loads(re.search(r"const clips = (.*);", page)[1])
    assert soundfile.info(io.BytesIO(base64.b64decode(clip))).duration == pytest.approx(1, abs=0.1)
    assert page.count('data-clip="0"') == 5
    links = [a.get("href") or a.get("src") or "#" for _, a in Parsed(page).tags]
    assert all(link.startswith(("#", "data:")) for link in links)


def test_labels_transcripts_and_names_stay_text_in_the_page_and_csv(tmp_path):
    manifest = manifest_of(scenarios=MARKUP, transcript=MARKUP[0])
    make_run(tmp_path / "run", 100, '"><img src=x>', manifest, encoder="<b onclick=x>")
    write_report(tmp_path)
    page = Parsed(page_of(tmp_path))
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img"), tags.count("b")) == (1, 0, 1)
    assert set(MARKUP) < set(page.texts)

    path = tmp_path / "report_tables" / "img_src_x_accuracy_by_scenario.csv"
    assert "'" + MARKUP[1] in pd.read_csv(path)["Class"].tolist()
    assert read_table(path)["Class"].tolist() == sorted(MARKUP)


def test_text_stays_text_in_markdown_and_latex(tmp_path):
    rows = [[text, Estimate(-0.01, -0.02, 0.0)] for text in [*MARKUP, "two\nlines"]]
    TableFiles(tmp_path).save(Table("T", ["a|b", "c"], rows))
    markdown, latex = tmp_path / "t.md", tmp_path / "t.tex"
    html = Parsed(MarkdownIt().enable("table").render(markdown.read_text()))
    assert {*MARKUP, "a|b", "two lines"} < set(html.texts)
    escaped = r"\textbackslash{}input\{x\} 50\% \$a\_b\$ \& \#1 \textasciitilde{}\textasciicircum{}"
    assert escaped + r" & $-$1.0 \\" in latex.read_text()
    assert "\n{[}a{]}" in latex.read_text()  # after \\, LaTeX would read [a] as a length


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_tables_compile_and_fit_the_line(tmp_path):
    texts = [*MARKUP, "!` '' --- nul\0 \x1b", "öffnen łódź", "[1] *"]
    rows = [[text, *[Estimate(0.5, 0.4, 0.6)] * 12] for text in texts]
    files = TableFiles(tmp_path)
    for style in ("plain", "counts"):
        files.save(Table(style, ["Class", *(texts * 2)[:12]], rows, MARKUP[2], style, paper_rows=1))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article} \usepackage{booktabs,graphicx} \begin{document}"
        r"\noindent\input{plain}\par\noindent\input{counts} \end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "Overfull" not in (tmp_path / "paper.log").read_text("latin-1")
    assert "XeLaTeX" in (tmp_path / "plain.tex").read_text("utf-8")


def test_k_shot_grids_are_compared_cell_by_cell(tmp_path):
    for encoder, gain in [("a", 0), ("b", 2)]:
        draws = [
            (speakers, 1, repeat, name, speakers + number + gain, 10)
            for speakers in (1, 3)
            for repeat in (0, 1)
            for number, name in enumerate("xyz")
        ]
        columns = ["speakers", "shots", "repeat", "test_speaker", "correct", "n"]
        write_table(pd.DataFrame(draws, None, columns), tmp_path / encoder / "speaker_accuracy.csv")
        corpus = {"name": "toy", "intents": ["on", "off"]}
        corpus |= {"train_speakers": list("uvw"), "test_speakers": list("xyz")}
        results = {"format": 1, "cells": [], "corpus": corpus, "settings": {"encoder": encoder}}
        write_json(results, tmp_path / encoder / "results.json")
    write_report(tmp_path)
    assert table(tmp_path, "toy_2_intents_a")["k = 1"].to_dict() == {"S = 1": 20, "S = 3": 40}
    assert table(tmp_path, "toy_2_intents_b_minus_a")["k = 1"].tolist() == [20, 20]
    # Every speaker gains just 2 recordings, which leaves no spread between them.
    assert table(tmp_path, "toy_2_intents_b_minus_a")["k = 1 low"].between(2, 8).all()
    assert (tmp_path / "report_figures" / "toy_2_intents_b_minus_a.pdf").is_file()


def test_explained_runs_show_their_top_words_as_text(tmp_path):
    for split, word in [("non_oov", "alarm"), ("oov", MARKUP[0])]:
        make_run(tmp_path / split, 100, split)
        clips = pd.DataFrame({"ID": ["test000", "test001"], "word": word, "score": 1.0})
        words = pd.concat([clips, clips.assign(word="the", score=-0.5)]).assign(
            test="test", stopword=False, label="alarm", prediction="alarm", start=0, end=1
        )
        words["note"] = np.where(words["ID"] == "test000", OCCLUDED_NOTE, "")
        write_table(words, tmp_path / split / "explanation_gradients.csv")
    write_report(tmp_path)
    top_words = table(tmp_path, "oov_wavlm_top_words")
    assert top_words["Answers"].tolist() == ["control, right", "shifted, right"]
    assert top_words[["Word", "Share"]].iloc[0].tolist() == ["alarm", 100]
    assert MARKUP[0] in Parsed(page_of(tmp_path)).texts
    assert "would mislead in 2 clips" in page_of(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_runs_in_a_folder_whose_name_is_not_utf_8_are_reported(tmp_path):
    root = tmp_path / os.fsdecode(b"r\xe9sultats")
    make_run(root / os.fsdecode(b"\xe9t\xe9"), 100)
    write_report(root)
    assert table(root, "accuracy")["oov"].tolist() == [50]


def test_damaged_and_newer_runs_are_named_and_left_out(tmp_path):
    for seed, name in enumerate(["good", "cut", "newer", "broken", "begun"]):
        make_run(tmp_path / name, 100, seed=seed)
    cut = tmp_path / "cut" / "predictions_test.csv"
    write_table(read_table(cut)[:50], cut)
    write_json({"format": 2}, tmp_path / "newer" / "results.json")
    (tmp_path / "broken" / "results.json").write_text("{")
    (tmp_path / "begun" / "results.json").rename(tmp_path / "begun" / "run.json")
    write_report(tmp_path)
    assert table(tmp_path, "runs").index.tolist() == ["good"]
    for cause in [
        "not finished",
        "does not hold each row",
        "A newer slurpfood",
        "cannot be read as JSON",
    ]:
        assert cause in page_of(tmp_path)
    with pytest.raises(InputError, match=r"holds no finished run(?s:.*)A newer slurpfood"):
        write_report(tmp_path / "newer")


def test_a_new_report_removes_its_old_tables_and_nothing_else(tmp_path):
    make_run(tmp_path / "a", 100)
    make_run(tmp_path / "b", 120, loss="topk")
    write_report(tmp_path)
    (tmp_path / "report_tables" / "mine.tex").write_text("mine")
    assert (tmp_path / "report_tables" / "difference_from_wavlm.csv").exists()
    shutil.rmtree(tmp_path / "b")
    write_report(tmp_path)
    assert not (tmp_path / "report_tables" / "difference_from_wavlm.csv").exists()
    assert (tmp_path / "report_tables" / "mine.tex").read_text() == "mine"


def test_a_new_report_keeps_edited_tables_and_a_page_of_ones_own(tmp_path):
    make_run(tmp_path / "a", 100)
    (tmp_path / "report.html").write_text("my page")
    write_report(tmp_path)
    (tmp_path / "report_tables" / "accuracy.tex").write_text("my table")
    for _ in range(2):
        write_report(tmp_path)
    kept = {path.name: path.read_text() for path in tmp_path.glob("**/kept_*/*")}
    assert kept == {"report.html": "my page", "accuracy.tex": "my table"}


def test_external_predictions_may_name_the_atoms_of_a_split(tmp_path):
    rows = pd.DataFrame({"ID": ["a", "b"], "wav": ["a", "b"], "drink": "tea", "size": ["S", "L"]})
    write_manifest(rows.assign(duration=1.0), tmp_path / "test.csv")
    write_json({"format": 1, "atoms": ["drink", "size"]}, tmp_path / "split.json")
    write_table(rows[["ID"]].assign(prediction="tea_S"), tmp_path / "theirs.csv")
    scored = json.loads(slurpfood("score", tmp_path / "theirs.csv", tmp_path / "test.csv"))
    assert (scored["target"], scored["accuracy"]) == ("drink+size", 0.5)


def test_predictions_are_scored_against_any_label_column(tmp_path):
    rows = pd.DataFrame({"ID": list("abcd"), "wav": list("abcd"), "duration": 1.0})
    rows = rows.assign(drink=["iced_tea", "tea"] * 2, size=list("SSLL"), cup=list("SLLL"))
    write_manifest(rows, tmp_path / "test.csv")

    def score(said, *options):
        write_table(rows[["ID"]].assign(prediction=said), tmp_path / "theirs.csv")
        return json.loads(
            slurpfood("score", tmp_path / "theirs.csv", tmp_path / "test.csv", *options)
        )

    assert score("Iced tea")["target"] == "drink"
    with pytest.raises(InputError, match="could be of size or cup"):
        score("L")
    assert score("L", "--target", "Cup")["accuracy"] == 0.75
    with pytest.raises(InputError, match=r"no labels in a column 'mug'.*drink, size, cup"):
        score("L", "--target", "mug")
    both = score(["iced_tea_S", "tea_L", "hot_milk_L", "?"], "--target", "drink+size")
    assert [one["accuracy"] for one in (both, *both["heads"].values())] == [0.25, 0.5, 0.5]


def test_the_output_of_predict_is_scored_wherever_it_ran(tmp_path):
    wavs = [f"/corpus/{name}/take.wav" for name in ("ann", "bo", "cy", "di")]
    rows = pd.DataFrame({"ID": list("abcd"), "wav": wavs, "intent": "on", "duration": 1.0})
    write_manifest(rows, tmp_path / "test.csv")
    lines = [
        {"file": "../corpus/bo/take.wav", "intent": None, "confidence": 0.4, "best_guess": "on"},
        {"file": wavs[0], "intent": "on", "confidence": 0.9},
        {"file": "other/take.wav", "intent": "on", "confidence": 0.9},
        {"file": "./cy/take.wav", "intent": "off", "confidence": 0.6},
        {"file": "di/take.wav", "intent": None, "confidence": 0.0, "error": "cut off"},
    ]

    def score(lines):
        (tmp_path / "said.jsonl").write_text("\n".join(map(json.dumps, lines)), "utf-16")
        return json.loads(slurpfood("score", tmp_path / "said.jsonl", tmp_path / "test.csv"))

    scored = score(lines)
    assert (scored["accuracy"], scored["right_and_accepted"]["share"]) == (0.5, 0.25)
    with pytest.raises(InputError, match=r"no line for 1 .*\n  /corpus/bo/take\.wav"):
        score([*lines[1:], lines[0] | {"file": "take.wav"}])
    with pytest.raises(InputError, match="line 6 is not as `predict` writes it"):
        score([*lines, {"file": "x"}])


@pytest.fixture
def external(tmp_path):
    """A run of ours, and a function that scores another toolkit's rows beside it."""
    make_run(tmp_path / "runs" / "ours", 100, manifest=manifest_of())

    def score(rows, *options):
        rows.to_csv(tmp_path / "theirs.csv", sep=";", index=False)
        manifest = tmp_path / "runs" / "ours" / "manifests" / "test.csv"
        arguments = [tmp_path / "theirs.csv", manifest, "--report_folder", tmp_path / "runs"]
        return json.loads(slurpfood("score", *arguments, *options))

    return score


def perfect(target="scenario"):
    return manifest_of()[["ID", target]].set_axis(["id", "Prediction"], axis=1)


def test_external_predictions_are_scored_and_compared(tmp_path, external):
    rows = perfect()[::-1]
    rows["Prediction"] = rows["Prediction"].str.upper()
    assert external(rows)["accuracy"] == 1
    assert external(rows, "--seed", 2)["target"] == "scenario"
    assert external(perfect("intent"), "--system", "intents")["target"] == "intent"
    write_report(tmp_path / "runs")
    differences = table(tmp_path / "runs", "oov_differences")
    assert differences["oov"].to_dict() == {"theirs": 50}
    assert table(tmp_path / "runs", "oov_scores").loc["theirs", "Seeds"] == 2


@pytest.mark.parametrize("duration", [0, 1.4])
def test_external_predictions_are_compared_whatever_their_manifest_says_of_length(
    tmp_path, duration
):
    make_run(tmp_path / "runs" / "ours", 100, manifest=manifest_of())
    write_manifest(manifest_of(duration=duration, wav="/elsewhere"), tmp_path / "oov" / "test.csv")
    shutil.copy(tmp_path / "runs" / "ours" / "manifests" / "split.json", tmp_path / "oov")
    write_table(perfect(), tmp_path / "theirs.csv")
    files = tmp_path / "theirs.csv", tmp_path / "oov" / "test.csv"
    slurpfood("score", *files, "--report_folder", tmp_path / "runs")
    write_report(tmp_path / "runs")
    assert table(tmp_path / "runs", "oov_differences")["oov"].to_dict() == {"theirs": 50}


def test_decimal_commas_are_read_and_strange_answers_are_named(tmp_path, external, caplog):
    caplog.set_level("INFO")
    rows = perfect().assign(confidence="0,25")
    rows.loc[0, "Prediction"] = "<unk>"
    external(rows)
    assert "1 predictions are no scenario of this test set" in caplog.text
    write_report(tmp_path / "runs")
    mistakes = table(tmp_path / "runs", "oov_most_confident_mistakes_of_theirs")
    assert mistakes["Confidence"].tolist() == [25]


def test_external_predictions_do_not_replace_earlier_ones(tmp_path, external):
    assert external(perfect()) == external(perfect())
    with pytest.raises(InputError, match="holds other predictions"):
        external(perfect().assign(Prediction="alarm"))
    (results,) = (tmp_path / "runs" / "outside").rglob("results.json")
    assert read_json(results)["tests"]["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (perfect()[1:], "no row for 1 of the manifest's 200 IDs:\n  clip000"),
        (pd.concat([perfect(), perfect()[:1]]), "several predictions for:\n  clip000"),
        (perfect().assign(id=range(ROWS)), "none of the manifest's IDs"),
        (pd.concat([perfect(), perfect()[:1].assign(id="new")]), "manifest lacks:\n  new"),
        (perfect().assign(Prediction=3), "no prediction is one of the manifest's labels"),
        (perfect().assign(confidence=87), "from 0 to 1, or left out:\n  clip000: 87"),
    ],
)
def test_external_predictions_that_do_not_fit_are_refused(external, rows, message):
    with pytest.raises(InputError, match=message):
        external(rows)
