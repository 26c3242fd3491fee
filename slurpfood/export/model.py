"""`slurpfood export-model`: a folder that answers with NumPy and onnxruntime, and no torch."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from slurpfood.audio import MAX_SECONDS, SAMPLE_RATE, load_audio
from slurpfood.audio.speech import DETECTOR, FINDER
from slurpfood.enrolment.takes import as_takes, find_speech
from slurpfood.export.agreement import Agreement
from slurpfood.export.candidates import Candidate, candidates
from slurpfood.export.code import write_code, write_template
from slurpfood.export.detector import quickened
from slurpfood.inference import Recogniser
from slurpfood.models.index import CARD, is_export, replaceable, whole_model, write_index
from slurpfood.paths import sample_speech
from slurpfood.runtime import graphs
from slurpfood.runtime.cli import files_named
from slurpfood.runtime.folder import EXPORTED_DETECTOR, blaming_index, checked_index, write_parts
from slurpfood_prep.errors import InputError
from slurpfood_prep.files import write_text
from slurpfood_prep.headers import duration
from slurpfood_prep.stretches import Stretch

SAMPLES = 24
MOST_RECORDINGS = 200
LOW_AGREEMENT = 0.9


def export_model(
    model: Path, folder: Path, full: bool = False, recordings: Sequence[str] = ()
) -> str:
    """Write the folder, whole or not at all, and say how it compares with the model.

    Parameters
    ----------
    full : bool
        Keep an enrolled model's large encoder.
    recordings : list of str
        Files or folders on which to compare the two. By default, some synthetic sentences.
    """
    own_files = replaceable(folder, exported=True)
    own_files.check_writable()
    files = _spread(_takes(recordings)) if recordings else sample_speech(SAMPLES)
    clips = list(map(load_audio, files))
    candidate, agreement = _first_close(whole_model(model), full, clips)
    with own_files.rewritten(editable=[CARD]) as draft:
        _write(candidate, draft)
        start_up = _seconds_to_answer(draft, files[0])
        length = np.mean(list(map(len, clips))) / SAMPLE_RATE
        report = (
            f"{candidate.remark}\n"
            f"Agreement: {_in_words(agreement, candidate, bool(recordings))}\n"
            f"Size: {megabytes(draft):.1f} MB, from {megabytes(model):.1f} MB.\n"
            f"Speed on this machine: {start_up:.1f} s to the first answer, then "
            f"{1000 * agreement.seconds:.0f} ms for a {'take' if recordings else 'sentence'} "
            f"of {length:.1f} s."
        )
        write_template(CARD, draft, report=report, is_enrolled=candidate.kind == graphs.ENROLLED)
    return report


def _takes(recordings: Sequence[str]) -> list[str]:
    """A session that is too long to be one request gives each run of its speech."""
    takes = []
    for file in files_named(recordings):
        if duration(file) <= MAX_SECONDS:
            takes.append(file)
        else:
            spans = as_takes(find_speech(Path(file)), expected=0)
            takes += [str(Stretch(file, "t", *span)) for span in spans]
    if not takes:
        raise InputError(f"{', '.join(recordings)}: no speech was found")
    return takes


def _in_words(agreement: Agreement, candidate: Candidate, are_users: bool) -> str:
    """A model should refuse the synthetic sentences, so only its guesses at those tell anything."""
    same, same_guess, clips, *_ = agreement
    if not are_users:
        guesses = f"the same best guess for {same_guess} of {clips} synthetic sentences."
        return f"{candidate.agreement or guesses} To compare on new speech, give --recordings."
    is_low = graphs.LARGE not in candidate.parts and same < LOW_AGREEMENT * clips
    advice = " That is low, and --full would keep every answer." if is_low else ""
    return f"the same answer to {same} of {clips} of your recordings.{advice}"


def _first_close(
    model: Path, full: bool, clips: Sequence[np.ndarray]
) -> tuple[Candidate, Agreement]:
    """An enrolled model has one candidate, whose graphs were checked as they were made."""
    options = _candidates(model, full)
    first = next(options)  # what cannot be exported is refused before the original is run
    expected = Recogniser(model).recognise_clips(clips)
    for candidate in chain([first], options):
        copy = graphs.model_of(candidate.kind, candidate.parts, FINDER)
        agreement = Agreement.of(copy, clips, expected)
        if agreement.is_close or candidate.kind == graphs.ENROLLED:
            return candidate, agreement
    raise InputError(f"{model} cannot be exported: its copy gives other answers")


def _candidates(model: Path, full: bool) -> Iterator[Candidate]:
    index = checked_index(model)
    if is_export(model):
        raise InputError(f"{model} is an export already. Copy the folder, or export its original")
    with blaming_index(model):
        try:
            yield from candidates(model, index, full)
        except InputError as error:
            raise InputError(f"{model} cannot be exported: {error}") from error


def _write(candidate: Candidate, draft: Path) -> None:
    (draft / EXPORTED_DETECTOR).write_bytes(quickened(FINDER.detector))
    write_index(draft, candidate.kind, write_parts(candidate.parts, draft))
    # These come after the checksums, as people may edit them.
    write_text(DETECTOR.read_text("licenses/LICENSE") or "MIT", draft / "speech.LICENSE")
    write_code(draft)


def _seconds_to_answer(folder: Path, file: str) -> float:
    """By the copied code in a process of its own, which also shows that it runs."""
    began = time.perf_counter()
    command = [sys.executable, "-B", str(folder.absolute()), "predict", "--", file]
    if (result := subprocess.run(command, capture_output=True)).returncode:
        raise RuntimeError(f"The export does not run:\n{result.stderr.decode(errors='replace')}")
    return time.perf_counter() - began


def _spread(files: list[str]) -> list[str]:
    chosen = np.random.default_rng(0).permutation(len(files))[:MOST_RECORDINGS]
    return [files[number] for number in sorted(chosen)]


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
