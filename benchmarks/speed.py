"""Each job's speed beside its best peer, as one table. It takes a quarter of an hour on two cores.

    python benchmarks/speed.py [--slurp data/slurp] [--speech speechocean762] [--commands arabic]

The last two are fetched, or may be folders. `meaning` is timed only if --slurp names a corpus in
SLURP's layout, and transcription needs `pip install faster-whisper`. Leave the machine idle.
"""

import subprocess
import sys
from pathlib import Path

import torch
import typer

from slurpfood.encoders.precision import has_bf16


def last_line(script: str, *options: object) -> str:
    command = [sys.executable, Path(__file__).with_name(script), *map(str, options)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{script} failed:\n{done.stderr}")
    return done.stdout.splitlines()[-1]


def main(
    slurp: Path | None = None, speech: str = "speechocean762", commands: str = "arabic"
) -> None:
    jobs = {
        "Fine-tuning in float32": ["fine_tuning.py", "--float32"],
        "Fine-tuning in bf16": has_bf16(torch.device("cpu")) and ["fine_tuning.py"],
        "Two `predict` jobs at once": ["two_jobs.py", "--rounds=1"],
        "Transcribing one clip": ["transcription.py", "--quick", f"--corpus={speech}"],
        "A frozen encoder's first pass": ["frozen_pass.py"],
        "`meaning` from an empty cache": slurp and ["meaning_run.py", slurp, "--quick"],
        "The 7 by 7 grid": ["kshot_speed.py", commands],
    }
    print("| Work | Result |\n| --- | --- |")
    for name, job in jobs.items():
        print(f"| {name} | {last_line(*job) if job else 'not run here'} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
