"""The public corpora that benchmarks run on, each from a pinned commit on GitHub.

python benchmarks/corpora.py arabic mandarin english_digits speechocean762 esc50

Each goes into data/NAME, and only what is missing there is fetched. The first three are laid out
as <speaker>/<intent>/<take>.wav, and the others as in their repositories.
"""

import json
import sys
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import typer

from slurpfood.console import plain_errors
from slurpfood_prep.digest import digest
from slurpfood_prep.download import fetch_many
from slurpfood_prep.errors import InputError
from slurpfood_prep.locks import locked
from slurpfood_prep.transfer import transfer

DATA = Path("data")
COMMAND_CORPORA = ["arabic", "english_digits", "mandarin"]
ARABIC_WORDS = [
    "close", "disable", "enable", "next", "open", "previous", "start", "stop", "zoom in", "zoom out"
]  # fmt: skip
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGIT_SPEAKERS = ["george", "jackson", "lucas", "nicolas", "theo", "yweweler"]
# Four near-identical pairs, by the corpus's numbers for them. The third differs only in tone.
MANDARIN_WORDS = {
    "yuyin_speech": 1, "yuyan_language": 2, "shanghai_city": 8, "shanghang_firm": 9,
    "beijing_city": 6, "beijing_background": 7, "fudan_university": 10, "fandian_restaurant": 11,
}  # fmt: skip
MANDARIN_SPEAKERS = {
    "s02": 15307110252, "s03": 15307110264, "s04": 15307130120, "s05": 15307130124,
    "s07": 15307130213, "s08": 15307130232, "s09": 15307130233, "s10": 15307130288,
    "s11": 16307110113, "s12": 16307110134, "s13": 16307110258, "s14": 16307130023,
    "s15": 16307130025, "s16": 16307130040,
}  # fmt: skip


class Corpus(NamedTuple):
    credit: str
    repository: str
    commit: str
    listing_digest: str  # of the commit's paths and blob ids, which in turn check each file
    files: Mapping[str, str] | tuple[str, ...]  # our paths with theirs, or folders to take whole


CORPORA = {
    "arabic": Corpus(
        "Arabic Speech Commands, by Ghandoura, Hjabo and Al Dakkak (33 MB, CC BY 4.0)",
        "abdulkaderghandoura/arabic-speech-commands-dataset",
        "72f3438212ff6cf8fbe5ae8068361840646429bd",
        "960f32f09ee6a95b73fbd36d7f31e7c2",
        {
            f"s{speaker:02}/{word.replace(' ', '_')}/{take}.wav": (
                f"dataset/{word}/{speaker:08}_NO_{take:02}.wav"
            )
            for speaker, word, take in product(range(1, 15), ARABIC_WORDS, range(1, 8))
        },
    ),
    "english_digits": Corpus(
        "Free Spoken Digits, by Jackson and contributors (5 MB, CC BY-SA 4.0)",
        "Jakobovski/free-spoken-digit-dataset",
        "26eb9aaf76e81b692f806f9140c2d2777410d7a1",
        "d1c37c0ebf62cb0da89d2647a2118de0",
        {
            f"{speaker}/{DIGITS[digit]}/{take + 1}.wav": f"recordings/{digit}_{speaker}_{take}.wav"
            for speaker, digit, take in product(DIGIT_SPEAKERS, range(10), range(10))
        },
    ),
    "mandarin": Corpus(
        "DSPSpeech-20, by Chen and classmates (52 MB, MIT)",
        "zhongyuchen/DSPSpeech-20",
        "8165959c2567190524898e8187021c8ffb19b262",
        "1582c96064e9361d7b1b836dc54f5c21",
        {
            f"{speaker}/{word}/{take}.wav": f"speech_data/{who}/{who}-{label:02}-{take:02}.wav"
            for speaker, who in MANDARIN_SPEAKERS.items()
            for word, label in MANDARIN_WORDS.items()
            for take in range(1, 8)
        },
    ),
    "speechocean762": Corpus(
        "speechocean762, by Zhang and others (690 MB, free for any use)",
        "jimbozhang/speechocean762",
        "613968e3b0b789fc33936fb5eba1973176ba7d11",
        "d03144abab8e89470ca35871af725eaf",
        ("WAVE/", "train/", "test/"),
    ),
    "esc50": Corpus(
        "414 clips of ESC-50, by Piczak (183 MB, CC BY-NC 3.0: non-commercial use only)",
        "caitlinnguyen0/ESC-50",
        "7085beb71d02eb515b8bad56ad2a29e8fa0dcd08",
        "d3f8dabea6ffb6e8b1d79e96ef0be74c",
        ("audio/", "meta/"),
    ),
}


def corpus_folder(name: str | Path) -> Path:
    """The folder of one of `CORPORA`, once it is whole, or else the folder of that name."""
    if str(name) in CORPORA:
        return fetch_corpus(CORPORA[str(name)], DATA / name)
    if not Path(name).is_dir():
        raise InputError(f"{name} is neither a folder nor one of {', '.join(CORPORA)}")
    return Path(name)


def fetch_corpus(corpus: Corpus, folder: Path) -> Path:
    blobs = _listing(corpus, folder / ".listing.json")
    files = corpus.files
    if isinstance(files, tuple):
        files = {path: path for path in blobs if path.startswith(files)}
    url = f"https://raw.githubusercontent.com/{corpus.repository}/{corpus.commit}"
    missing = [
        (f"{url}/{quote(theirs)}", folder / ours, f"git:{blobs[theirs]}")
        for ours, theirs in files.items()
        if not (folder / ours).is_file()
    ]
    if missing:
        print(f"Fetching {len(missing)} files into {folder}: {corpus.credit}", file=sys.stderr)
        fetch_many(missing)
    return folder


def digest_of(blobs: Mapping[str, str]) -> str:
    return digest("".join(f"{blobs[path]} {path}\n" for path in sorted(blobs)), 32)


def _listing(corpus: Corpus, path: Path) -> dict[str, str]:
    """The blob id of each file in the commit. GitHub is asked once, and `path` keeps its answer."""

    def is_whole(path: Path) -> bool:
        try:
            return digest_of(_blobs(path)) == corpus.listing_digest
        except (ValueError, KeyError, TypeError):
            return False

    url = f"https://api.github.com/repos/{corpus.repository}/git/trees/{corpus.commit}?recursive=1"
    with locked(path.with_suffix(".lock"), wait=True):
        transfer(url, path, is_whole, copies=1, quiet=True)
    return _blobs(path)


def _blobs(path: Path) -> dict[str, str]:
    entries = json.loads(path.read_bytes())["tree"]
    return {entry["path"]: entry["sha"] for entry in entries if entry["type"] == "blob"}


def main(names: list[str]) -> None:
    for name in names:
        print(corpus_folder(name))


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
