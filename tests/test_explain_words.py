"""Words in time, and what their scores add up to. No speech model is needed."""

from itertools import pairwise

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from slurpfood.explain.alignment import MARGIN_SECONDS, Aligner
from slurpfood.explain.settings import Settings
from slurpfood.explain.words import WILDCARD_NOTE, windows, written_words
from slurpfood.runs.findings import Findings, Tally, explanation_file
from slurpfood_prep.errors import InputError
from slurpfood_prep.tables import write_table
from slurpfood_prep.text import bare_word

FRAME_SECONDS = 0.02
PAUSE = "_" * 10


@pytest.fixture(scope="module")
def align(tiny_ctc):
    """Aligns a transcript to outputs that are spelt a character a frame, with `_` for blank."""
    aligner = Aligner.from_source(str(tiny_ctc))
    numbers = aligner.letters | {"_": aligner.model.blank, "|": aligner.separator}

    def run(transcript, frames):
        best = torch.nn.functional.one_hot(torch.tensor([numbers[c] for c in frames]), 32)
        outputs = (12.0 * best).log_softmax(1)
        return aligner.align(transcript, outputs, len(frames) * FRAME_SECONDS)

    return run


@pytest.mark.parametrize(
    ("written", "spoken", "note"),
    [
        ("Hello,", "h_el_lo", ""),
        ("won’t", "won't", ""),
        ("7", "s_e_v_e_n", WILDCARD_NOTE),
        ("7:30", "seven_|_thirty", WILDCARD_NOTE),
        ("@", "a__t", WILDCARD_NOTE),
        ("jo@x.com.", "jo|at|x|dot|com", WILDCARD_NOTE),
        ("p.m.", "p_|_m", WILDCARD_NOTE),
        ("café", "caf_e", WILDCARD_NOTE),
    ],
)
def test_a_word_gets_the_frames_in_which_it_was_said(align, written, spoken, note):
    before = f"{PAUSE}set|{PAUSE}"
    spans = align(f"SET {written} now .", f"{before}{spoken}|{PAUSE}now{PAUSE}")
    assert [span.word for span in spans] == ["SET", written, "now ."]
    assert [span.note for span in spans] == ["", note, ""]
    start, end = len(before) * FRAME_SECONDS, len(before + spoken) * FRAME_SECONDS
    assert spans[1][1:3] == pytest.approx((start - MARGIN_SECONDS, end + MARGIN_SECONDS))


@pytest.mark.parametrize(
    ("transcript", "frames", "reason"),
    [
        ("hello", "helo_", "too short"),
        ("बत्ती जलाओ", f"{PAUSE}bati|jalao", "alphabet"),
        ("wake up", f"{PAUSE}so|long{PAUSE}", "does not match"),
    ],
)
def test_a_clip_that_cannot_be_aligned_gets_windows_and_a_reason(align, transcript, frames, reason):
    spans = align(transcript, frames)
    assert spans[-1].end == pytest.approx(len(frames) * FRAME_SECONDS)
    assert all(span.word == "" and reason in span.note for span in spans)


@given(st.text("ab7@.|- é", min_size=1, max_size=20), st.text("ab|_", min_size=1, max_size=60))
def test_spans_are_in_order_and_no_word_is_lost(align, transcript, frames):
    words = written_words(f"a {transcript}")
    assert " ".join(words).split() == f"a {transcript}".split()
    assert all(map(bare_word, words))
    spans = align(f"a {transcript}", frames)
    assert [span.word for span in spans] == words or spans[0].note.startswith("not aligned")
    assert all(0 <= span.start < span.end <= len(frames) * FRAME_SECONDS + 1e-9 for span in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))


@given(st.floats(0.025, 60))
def test_windows_cover_a_clip(seconds):
    assert sum(span.end - span.start for span in windows(seconds, "")) == pytest.approx(seconds)


def explained(folder, clips):
    """A run whose clips are (label, prediction, sentence with its top word in capitals)."""
    rows = [
        {"test": "test", "ID": f"clip{number}", "label": label, "prediction": prediction}
        | {"word": word, "start": 0, "end": len(word), "stopword": word.lower() in ("the", "a")}
        | {"score": 2 if word.isupper() else -4, "note": ""}
        for number, (label, prediction, sentence) in enumerate(clips)
        for word in sentence.split() or [""]
    ]
    write_table(pd.DataFrame(rows), explanation_file(folder, "gradients"))
    return folder


def test_findings_count_top_words_in_the_clips_that_both_runs_have(tmp_path):
    shifted = [
        ("news", "news", "the NEWS"),
        ("news", "alarm", "THE news"),
        ("news", "alarm", "THE top news today"),
        ("news", "news", "only in THIS run"),
        ("alarm", "alarm", ""),
    ]
    control = [
        ("news", "news", "the NEWS,"),
        ("news", "news", "the NEWS"),
        ("news", "news", "the top news TODAY"),
    ]
    findings = Findings.of_runs(explained(tmp_path / "a", shifted), explained(tmp_path, control))
    assert findings.top_words() == {
        "news": {
            "control, right": [Tally("news", 2, 2 / 3), Tally("today", 1, 1 / 3)],
            "shifted, right": [Tally("news", 1, 1)],
            "shifted, wrong": [Tally("the", 2, 1)],
            "mistaken for": [Tally("alarm", 2, 1)],
        }
    }
    group, clips, *shares = findings.stopwords()[-1]
    assert (group, clips) == ("shifted, wrong", 2)
    expected = [1, 3 / 8, 5 / 8, (3 / 7 + 3 / 15) / 2]
    assert [share.value for share in shares] == pytest.approx(expected)
    assert findings.examples()[0].words == [("the", -1), ("NEWS", 0.5)]


def test_copying_every_recording_does_not_narrow_an_interval(tmp_path):
    clips = [("x", "x", f"THE n{n}" if n % 3 else f"the N{n}") for n in range(12)]
    (once,) = Findings.of_runs(explained(tmp_path / "once", clips)).stopwords()
    (twice,) = Findings.of_runs(explained(tmp_path / "twice", clips * 2)).stopwords()
    assert twice.of_top_words == pytest.approx(once.of_top_words)


def test_no_words_give_no_findings_and_a_broken_file_is_named(tmp_path):
    assert Findings.of_runs(tmp_path) is None
    assert Findings.of_runs(explained(tmp_path, [("x", "x", "")])) is None
    path = explanation_file(explained(tmp_path, [("x", "x", "a B")]), "gradients")
    path.write_text(path.read_text().replace("-4", "four"))
    with pytest.raises(InputError, match=path.name):
        Findings.of_runs(tmp_path)


def test_stopwords_are_read_as_a_transcript_s_words_are():
    assert Settings.from_arguments(["--stopwords=C’est, etc."]).stopwords == {"c'est", "etc"}
