"""The files and commands of docs/method.md, run as they stand, on a tiny random encoder."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import soundfile

from slurpfood.audio import load_audio
from slurpfood.paths import shipped

PAGE = (Path(__file__).parents[1] / "docs/method.md").read_text()


def test_the_page_goes_from_a_loss_to_a_paired_comparison(tmp_path, tiny_source):
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    recording = min(Path(shipped("corpora/quickstart")).rglob("*.opus"))
    soundfile.write(tmp_path / "clip.wav", load_audio(recording), 16_000)
    small = [f"--encoder_source={tiny_source('whisper')}", f"--cache_folder={tmp_path}/cache"]
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        program, command, *arguments = shlex.split(line)
        if command in ("sweep", "train"):
            arguments += [*small, "--number_of_epochs=1"]
        arguments += ["--experiments=oov"] * (command == "sweep")
        words = [Path(sys.executable).with_name(program), command, *arguments]
        printed[command] = subprocess.check_output(words, cwd=tmp_path, text=True)

    (table,) = tmp_path.glob("results/my_sweep/report_tables/*oov*differences.csv")
    systems = pd.read_csv(table).iloc[:, 0]
    assert [system.split(", ")[-1] for system in systems] == ["dro", "max"]
    assert json.loads(printed["predict"])["file"] == "clip.wav"
    assert any(tmp_path.glob("results/my_experiment/*/1234/tensorboard/events*"))
