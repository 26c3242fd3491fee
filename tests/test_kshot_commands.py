"""The grid and enrolment as users call them, on tunes that stand for words."""

import json
import re
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from typer.testing import CliRunner

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.audio.degradations import DEGRADATIONS
from slurpfood.cli import app
from slurpfood.config.launch import launch
from slurpfood.encoders.fused import FusedBackbone
from slurpfood.enrolment import recordings as enrolment
from slurpfood.enrolment.backgrounds import BACKGROUNDS, Noise
from slurpfood.enrolment.model import BackboneEncoder
from slurpfood.inference import Recogniser
from slurpfood.kshot.draws import Draw, recordings_of, split_speakers
from slurpfood.kshot.growing import WHITENING_TAKES, GrowingClassifier
from slurpfood.paths import ENCODERS, RECIPES, sample_speech
from slurpfood.runtime.steps import as_steps
from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import read_manifest, write_manifest
from slurpfood_prep.recordings import read_folder

# Too high for the speech finder to take one note for a voice, so it keeps every note.
TUNES = {"007": [1800, 2600, 3500], "NA": [3500, 1500, 2200], "खोलो $5": [2600, 3800, 1600]}
UNKNOWN_TUNE = [5500, 4500, 6500]


def say(tune, speaker, take):
    random = np.random.default_rng([speaker, take, *tune])
    notes = []
    for hertz in tune:
        time = np.arange(random.integers(1600, 2400)) / SAMPLE_RATE
        pitch = hertz * (1 + 0.01 * speaker) * (1 + 0.02 * random.normal())
        notes.append(np.sin(2 * np.pi * pitch * time) * np.hanning(len(time)) ** 0.3)
    word = np.pad(np.concatenate(notes), 3000)
    return 0.3 * word + 0.0003 * random.normal(size=len(word))


def record(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, SAMPLE_RATE)


def record_corpus(folder, speakers=range(4), takes=3):
    for speaker in speakers:
        for intent, tune in TUNES.items():
            for take in range(takes):
                record(folder / f"s{speaker}" / intent / f"{take}.wav", say(tune, speaker, take))
    return folder


@pytest.fixture
def corpus(tmp_path):
    return record_corpus(tmp_path / "tunes")


@pytest.fixture(scope="module")
def options(tiny_source, tmp_path_factory):
    """The default encoder's file with tiny models in it, and a cache."""
    folder = tmp_path_factory.mktemp("encoder")
    text = (ENCODERS / "fused.yaml").read_text()
    for default, tiny in {
        "facebook/wav2vec2-base-960h": tiny_source("wav2vec2"),
        "openai/whisper-base": tiny_source("whisper"),
        "layer: 5": "layer: 1",
        "layer: 4": "layer: 1",
    }.items():
        text = text.replace(default, str(tiny))
    (folder / "tiny.yaml").write_text(text)
    return [f"--encoder={folder / 'tiny.yaml'}", f"--cache_folder={folder / 'cache'}"]


@pytest.fixture(scope="module")
def small(tiny_source, tmp_path_factory):
    file = tmp_path_factory.mktemp("encoder") / "smaller.yaml"
    text = (ENCODERS / "small.yaml").read_text().replace("layer: 4", "layer: 3")
    file.write_text(re.sub(r"openai/whisper-\w+", str(tiny_source("whisper")), text))
    return f"--small_encoder={file}"


@pytest.fixture
def run_grid(options, tmp_path):
    def run(data, *changes, output="run", experiment="kshot"):
        folders = [f"--data_folder={data}", f"--output_folder={tmp_path / output}"]
        grid = ["--speakers=[1,3]", "--shots=[1,4]", "--repeats=2"]
        launch([experiment, *options, *folders, *grid, *changes])
        return json.loads((tmp_path / output / "results.json").read_text("utf-8"))

    return run


@pytest.fixture
def enroll(options, small, tmp_path):
    def run(folder, *changes):
        arguments = ["enroll", str(folder), str(tmp_path / "model"), *options, small, *changes]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


@pytest.fixture
def encoded(monkeypatch):
    """Every clip that reaches the encoder, but for the sample on which its graph is checked."""
    clips, real = [], FusedBackbone.front_end_batch
    sample = load_audio(*sample_speech(1))

    def listen(backbone, batch):
        clips.extend(clip for clip in batch if not np.array_equal(clip, sample))
        return real(backbone, batch)

    monkeypatch.setattr(FusedBackbone, "front_end_batch", listen)
    return clips


def test_a_grid_reports_every_cell(run_grid, corpus, tmp_path):
    results = run_grid(corpus)
    assert results["corpus"]["test_speakers"] == ["s3"]
    assert results["corpus"]["intents"] == sorted(TUNES)
    cells = {(cell["speakers"], cell["shots"]): cell for cell in results["cells"]}
    assert cells[3, 1]["best"] >= cells[3, 1]["accuracy"] > 0.8
    assert cells[3, 4]["accuracy"] is None

    grid = pd.read_csv(tmp_path / "run" / "grid.csv").set_index(["speakers", "shots"]).sort_index()
    assert grid.loc[(1, 1), "accuracy"].mean() == pytest.approx(cells[1, 1]["accuracy"])
    assert grid.loc[(3, 4), "reason"].str.contains("4 or more recordings").all()
    assert "4 or more recordings" in (tmp_path / "run" / "table.md").read_text()
    assert (tmp_path / "run" / "heat_map.png").read_bytes().startswith(b"\x89PNG")


def test_a_stopped_grid_goes_on_and_encodes_nothing_twice(
    run_grid, corpus, tmp_path, monkeypatch, encoded
):
    cache, fits, real = f"--cache_folder={tmp_path / 'cache'}", [], GrowingClassifier.fit

    def fit(classifier, recordings, *others):
        fits.append(recordings)
        if len(fits) == 3:
            raise KeyboardInterrupt
        real(classifier, recordings, *others)

    monkeypatch.setattr(GrowingClassifier, "fit", fit)
    with pytest.raises(SystemExit):
        run_grid(corpus, cache)
    assert not (tmp_path / "run" / "results.json").exists()
    with pytest.raises(SystemExit, match="seed was 1234"):
        run_grid(corpus, cache, "--seed=1")
    resumed = run_grid(corpus, cache)
    assert len(fits) == 4 + 1
    assert "s3" not in set(pd.concat(fits)["speaker"])
    assert len(encoded) == len({clip.numpy().tobytes() for clip in encoded}) > 0
    assert resumed["cells"] == run_grid(corpus, output="unbroken")["cells"]


def test_a_draws_scores_do_not_depend_on_the_draws_before(options, tmp_path):
    encoder, cache = (option.partition("=")[2] for option in options)
    plain = enrolment.default_classifier(encoder, cache, backgrounds=())
    rows = read_folder(record_corpus(tmp_path / "tunes", range(3), takes=5))
    train, _, test = split_speakers(rows)

    def growing():
        return GrowingClassifier(plain.backbone, cache, {"device": "cpu"})

    def scores(classifier, draw, asked):
        classifier.encode(rows)
        classifier.fit(recordings_of(draw, train, 0))
        return classifier.scores(asked)

    used = growing()
    history = [(2, 3, test), (2, 4, test), (2, 5, test), (2, 5, test[::-1]), (2, 4, test[::-1])]
    for speakers, shots, asked in [*history, (1, 5, test[::-1]), (2, 1, test)]:
        draw = Draw(speakers, shots, 0)
        fresh = plain if shots <= WHITENING_TAKES else growing()
        np.testing.assert_allclose(scores(used, draw, asked), scores(fresh, draw, asked), atol=1e-3)
        assert len(used.matcher.templates) == speakers * shots * len(TUNES)


def test_a_manifest_gives_the_same_grid_as_its_folder(run_grid, corpus, tmp_path):
    write_manifest(read_folder(corpus)[::-1], tmp_path / "all.csv")
    assert run_grid(tmp_path / "all.csv")["cells"] == run_grid(corpus, output="other")["cells"]


def test_prepare_writes_a_manifest_and_never_over_a_file(corpus, tmp_path):
    prepare = runpy.run_path(str(RECIPES / "kshot" / "prepare.py"))["prepare"]
    prepare(corpus, tmp_path / "all.csv")
    columns = ["wav", "speaker", "intent"]
    assert read_manifest(tmp_path / "all.csv")[columns].equals(read_folder(corpus)[columns])
    with pytest.raises(InputError, match="will not be replaced"):
        prepare(corpus, tmp_path / "all.csv")


def test_grabo_runs_on_its_named_speakers(run_grid, tmp_path):
    for speaker in (2, 9, 10, 11, 12):
        folder = tmp_path / "grabo" / "speakers" / f"pp{speaker}"
        for number, action, tune in [(29, "lift", TUNES["007"]), (31, "approach", TUNES["NA"])]:
            frame = folder / f"framedir/recording{number}/Voice.xml"
            frame.parent.mkdir(parents=True)
            frame.write_text(f"<framedesc><thisframe>{action}</thisframe></framedesc>")
            record(folder / f"spchdatadir/recording{number}/Voice.wav", say(tune, 0, speaker))
    found = run_grid(tmp_path / "grabo", experiment="kshot_grabo")["corpus"]
    assert (found["train_speakers"], found["test_speakers"]) == (["pp2"], ["pp11", "pp12"])
    assert found["intents"] == ["approach", "lift"]
    assert run_grid(tmp_path / "grabo", "--intents=all", output="all", experiment="kshot_grabo")


def test_fsc_runs_on_its_publishers_subsets(run_grid, tmp_path):
    slots = ["activate,lights,kitchen", "deactivate,lights,bedroom", "decrease,volume,none"]
    (tmp_path / "fsc" / "data").mkdir(parents=True)
    for speaker, subset in enumerate(["test", "valid", "train"]):
        lines = [",path,speakerId,transcription,action,object,location"]
        for number, (tune, command) in enumerate(zip(TUNES.values(), slots, strict=True)):
            place = f"wavs/speakers/id{speaker}/{number}.wav"
            record(tmp_path / "fsc" / place, say(tune, speaker, 0))
            lines.append(f"{number},{place},id{speaker},words,{command}")
        (tmp_path / "fsc" / "data" / f"{subset}_data.csv").write_text("\n".join(lines))
    found = run_grid(tmp_path / "fsc", experiment="kshot_fsc")["corpus"]
    assert (found["test_speakers"], found["dev_speakers"]) == (["id0"], ["id1"])
    assert found["intents"] == ["activate_lights_kitchen", "deactivate_lights_bedroom"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [("--shots=[0]", "shots is"), ("--intents=2", "only FSC"), ("--test_speakers=bob", "bob")],
)
def test_a_wrong_setting_is_refused(run_grid, corpus, change, cause):
    with pytest.raises(SystemExit, match=cause):
        run_grid(corpus, change)


def test_a_test_recording_among_the_training_ones_is_refused(run_grid, corpus):
    shutil.copy(corpus / "s3" / "NA" / "0.wav", corpus / "s0" / "NA" / "9.wav")
    with pytest.raises(SystemExit, match=r"0\.wav is a copy of .*9\.wav"):
        run_grid(corpus)


def test_an_enrolled_model_knows_its_commands_and_nothing_else(enroll, corpus, tmp_path):
    assert "Accuracy on a new speaker: 100.0%" in enroll(corpus)
    shutil.rmtree(corpus)
    recogniser = Recogniser((tmp_path / "model").rename(tmp_path / "moved"))
    for intent, tune in TUNES.items():
        word = say(tune, speaker=2, take=9)
        for samples in (word, np.pad(word, 80_000) / 100):
            answer = recogniser.recognise(samples)
            assert (answer.intent, answer.confidence > 0.5) == (intent, True)
    hiss = np.random.default_rng(0).normal(size=SAMPLE_RATE)
    for samples in (say(UNKNOWN_TUNE, 2, 0), 0 * hiss, hiss, hiss * np.hanning(len(hiss))):
        answer = recogniser.recognise(samples)
        assert (answer.intent, answer.confidence < 0.5) == (None, True)
        assert answer.reason == "no_speech"


def test_files_get_the_same_answers_together_as_alone(enroll, corpus, tmp_path, monkeypatch):
    enroll(corpus)
    record(tmp_path / "silent.wav", np.zeros(8000))
    files = sorted((corpus / "s0").glob("*/*.wav"))
    files[2:2] = [tmp_path / "silent.wav", tmp_path / "absent.wav"]
    monkeypatch.setattr("slurpfood.runtime.inference.SAMPLES_AT_ONCE", 3 * SAMPLE_RATE)
    recogniser = Recogniser(tmp_path / "model")
    together = list(recogniser.recognise_files(files))
    assert str(together.pop(3)) == f"{files.pop(3)}: no such file"
    alone = [recogniser.recognise(file) for file in files]
    assert together == [(intent, pytest.approx(sure, abs=1e-4)) for intent, sure in alone]


def test_a_blended_template_lies_nearer_to_its_recording_in_other_noise(options, corpus):
    classifier = enrolment.default_classifier(*(option.partition("=")[2] for option in options))
    rows = read_folder(corpus).head(6)
    classifier.encode(rows)
    hear = BackboneEncoder(classifier.backbone)
    noisy = np.vstack([as_steps(hear(Noise((5, 5))(-load_audio(wav)))) for wav in rows["wav"]])
    clean, blended = np.vstack(classifier.steps_of(rows)), np.vstack(classifier.blends_of(rows))
    assert np.linalg.norm(blended - noisy) < 0.95 * np.linalg.norm(clean - noisy)
    assert np.linalg.norm(blended - clean) < np.linalg.norm(blended - noisy)


def test_a_model_can_be_told_to_guess(enroll, corpus, tmp_path):
    assert "every other word" in enroll(corpus, "--always_answer", "--small_encoder=none")
    answer = Recogniser(tmp_path / "model").recognise(say(UNKNOWN_TUNE, 2, 0))
    assert (answer.intent in TUNES, answer.confidence < 0.5) == (True, True)


def test_enrolling_again_encodes_only_what_is_new(enroll, corpus, tmp_path, encoded):
    cache = f"--cache_folder={tmp_path / 'cache'}"
    enroll(corpus, cache)
    first = len(encoded)
    assert "Speakers: s0, s1, s2, s3, s5" in enroll(record_corpus(corpus, speakers=[5]), cache)
    assert 9 <= len(encoded) - first <= 9 * (1 + len(DEGRADATIONS) + len(BACKGROUNDS))
    assert len(encoded) == len({clip.numpy().tobytes() for clip in encoded})


def test_a_model_is_enrolled_into_the_current_folder(options, corpus, tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    CliRunner().invoke(app, ["enroll", str(corpus), ".", *options], catch_exceptions=False)
    assert Recogniser(".").labels == Recogniser(here).labels


def test_wrong_files_are_named(enroll, corpus):
    record(corpus / "s0" / "NA" / "silent.wav", np.zeros(8000))
    record(corpus / "s0" / "NA" / "loud.wav", np.clip(8 * say(TUNES["NA"], 0, 7), -1, 1))
    record(corpus / "s1" / "NA" / "copy.flac", say(TUNES["NA"], 1, 0) / 2)
    record(corpus / "s2" / "NA" / "stray.wav", say(TUNES["007"], 2, 7))
    report = enroll(corpus)
    assert "s0/NA/silent.wav: silent" in report
    assert "s0/NA/loud.wav: clipped" in report
    assert "s1/NA/copy.flac: a duplicate of s1/NA/0.wav (left out)" in report
    assert "s2/NA/stray.wav: probably in the wrong folder: it sounds like 007" in report
    assert "NA was heard as 007 in 1 of" in report


def test_one_speakers_swapped_folders_are_named(enroll, tmp_path):
    corpus = record_corpus(tmp_path / "tunes", speakers=range(5))
    for old, new in [("NA", "aside"), ("007", "NA"), ("aside", "007")]:
        (corpus / "s1" / old).rename(corpus / "s1" / new)
    assert "s1/NA/2.wav: probably in the wrong folder: it sounds like 007" in enroll(corpus)


@pytest.mark.parametrize("takes", [1, 3])
def test_one_speaker_is_promised_no_accuracy(enroll, tmp_path, takes):
    report = enroll(record_corpus(tmp_path / "tunes", speakers=[0], takes=takes))
    assert "accuracy on a new speaker cannot be known" in report
    assert "More speakers" in report
    assert Recogniser(tmp_path / "model").recognise(say(TUNES["NA"], 0, 9)).intent == "NA"


def test_a_command_of_one_speaker_is_enrolled_but_not_counted(enroll, corpus, tmp_path):
    record(corpus / "s0" / "rare" / "0.wav", say(UNKNOWN_TUNE, 0, 0))
    assert "only one speaker recorded them: rare" in enroll(corpus, "--always_answer")
    assert Recogniser(tmp_path / "model").recognise(say(UNKNOWN_TUNE, 0, 1)).intent == "rare"


def test_too_many_commands_are_refused(enroll, corpus, monkeypatch):
    monkeypatch.setattr(enrolment, "MOST_COMMANDS", 2)
    with pytest.raises(InputError, match="3 commands"):
        enroll(corpus)


@pytest.mark.parametrize("limit", [("MOST_TAKES", 4), ("MOST_RECORDINGS", 14)])
def test_surplus_takes_are_left_evenly(enroll, corpus, monkeypatch, limit):
    monkeypatch.setattr(enrolment, *limit)
    assert "Recordings: 12\n  Speakers: s0, s1, s2, s3" in enroll(corpus)


def test_a_command_with_no_usable_recording_is_refused(enroll, corpus, tmp_path):
    record(corpus / "s0" / "mute" / "0.wav", np.zeros(8000))
    with pytest.raises(InputError, match=r"no usable recording:\n  s0/mute/0\.wav: silent"):
        enroll(corpus)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ("sentences.yaml", ["--encoder=small"]),
        ("sentences.yaml", ["--takes=2"]),
        ("recordings", ["--recogniser=openai/whisper-tiny"]),
        ("recordings", ["--tier=words", "--pattern={intent}_{speaker}"]),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, source, given):
    result = CliRunner().invoke(app, ["enroll", str(tmp_path / source), str(tmp_path), *given])
    assert re.search(f"(?s)do nothing.*{given[0].partition('=')[0]}", str(result.exception))
