"""Downloads, tables and audio, on SpeechBrain's own tools."""

# The exporter puts each definition here in the place of its namesake in slurpfood_prep.

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
import torchaudio
from speechbrain.dataio import audio_io
from speechbrain.dataio.dataio import read_audio
from speechbrain.utils.data_utils import download_file

from slurpfood.runtime.clips import SAMPLE_RATE, at_fixed_level
from slurpfood_prep.download import has_files, matches
from slurpfood_prep.errors import InputError, refuse
from slurpfood_prep.manifest import AUDIO_COLUMNS
from slurpfood_prep.stretches import Stretch

# A file of the last row's kinds is reported, as it must be converted first.
AUDIO_EXTENSIONS = {
    *(".wav", ".flac", ".ogg", ".opus", ".mp3"),
    *(".m4a", ".mp4", ".aac", ".amr", ".3gp", ".webm", ".wma"),
}


def fetch(url: str, path: Path, checksum: str, quiet: bool = False) -> Path:
    """Downloads a file and checks it, unless it is there already."""
    if not path.is_file():
        partial = path.with_name(f"{path.name}.part")
        download_file(url, str(partial), replace_existing=True)
        if not matches(partial, checksum):
            raise InputError(f"{url} does not have the checksum {checksum}")
        partial.rename(path)
    return path


def fetch_archive(url: str, folder: Path, checksum: str) -> Path:
    """Downloads an archive of one folder, and unpacks that as `folder`."""
    if not has_files(folder):
        archive = fetch(url, folder.with_name(Path(url).name), checksum)
        with TemporaryDirectory(dir=folder.parent) as unpacked:
            shutil.unpack_archive(archive, unpacked)
            next(filter(Path.is_dir, Path(unpacked).iterdir())).replace(folder)
    return folder


def read_table(path: Path | str, required: Sequence[str] = ()) -> pd.DataFrame:
    """Reads a CSV file as text. `required` columns may be in any case."""
    table = pd.read_csv(path, dtype=str, na_filter=False, skipinitialspace=True)
    spelling = {name.lower(): name for name in ["ID", *required]}
    table = table.rename(columns=lambda name: spelling.get(name.lower(), name))
    refuse(f"{path} lacks the columns", [c for c in required if c not in table])
    return table


def read_manifest(path: Path) -> pd.DataFrame:
    """Reads a CSV file with a `wav` column and labels.

    Paths, and `$data_root` in them, start from the file's folder. A row is a
    part of its recording if it has `start` and `stop` in samples, or `start`
    and `end` in seconds.
    """
    table = read_table(path, ["wav"])
    for column in filter(table.__contains__, AUDIO_COLUMNS):
        table[column] = [
            str(path.absolute().parent / re.sub(r"^\$data_root/", "", wav)) for wav in table[column]
        ]
        start, stop, end = (column.replace("wav", c) for c in ("start", "stop", "end"))
        for unit, last in (("samples", stop), ("t", end)):
            if start in table and last in table:
                parts = f"#{unit}=" + table[start] + "," + table[last]
                table[column] += parts.where(table[start] != table[last], "")
                table = table.drop(columns=[start, last])
    if "ID" not in table:
        table["ID"] = table.filter(AUDIO_COLUMNS).agg("+".join, axis=1)
    if "intent" not in table and {"scenario", "action"} <= set(table):
        table["intent"] = table["scenario"] + "_" + table["action"]
    refuse(f"{path} repeats the IDs", table["ID"][table["ID"].duplicated()].tolist())
    return table


def duration(wav: str | Path) -> float:
    """The seconds in a recording, or in a part such as `talk.wav#t=1.5,4`."""
    part = Stretch.of(wav)
    try:
        info = audio_io.info(part.file)
    except RuntimeError as error:
        raise InputError(f"{wav}: cannot be read: {error}") from error
    start, stop = part.in_samples(info.sample_rate)
    return (min(stop or info.num_frames, info.num_frames) - start) / info.sample_rate


def read_clip(wav: str) -> torch.Tensor:
    """Reads a recording, or a part of one, as 16 kHz mono at a fixed level."""
    part = Stretch.of(wav)
    rate = audio_io.info(part.file).sample_rate
    start, stop = part.in_samples(rate)
    sig = read_audio({"file": part.file, "start": start, "stop": stop or start})
    sig = sig.mean(1) if sig.ndim == 2 else sig
    sig = torchaudio.functional.resample(sig, rate, SAMPLE_RATE)
    return torch.from_numpy(at_fixed_level(sig.numpy()))
