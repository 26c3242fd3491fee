"""Our train.py beside stock SpeechBrain, on the same WavLM-shaped model, clips and threads.

    python benchmarks/fine_tuning.py [--clips 60] [--rounds 1] [--device cuda] [--float32]

Each side trains for two epochs in batches of 10, and the second epoch's speed counts. With
--float32 both run as on a processor that has AVX2 and no bf16.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from command import train

STOCK_RECIPE = Path(__file__).with_name("stock_recipe.py")
ONLY_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
SPEED = "train_audio_seconds_per_second"


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def stock_speed(data: Path, device: str, float32: bool) -> float:
    precision = ["--float32"] if float32 else []
    output = python(STOCK_RECIPE, "time", data, "--tuned", f"--device={device}", *precision)
    return json.loads(output.splitlines()[-1])[SPEED]


def our_speed(data: Path, device: str, float32: bool) -> float:
    precision = {"precision": "fp32"} if float32 else {}
    with TemporaryDirectory() as run:
        folders = {"encoder_source": data / "model", "cache_folder": data, "output_folder": run}
        train("original", manifests=data, device=device, number_of_epochs=2, **folders, **precision)
        return json.loads(Path(run, "results.json").read_text())[SPEED]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--float32", action="store_true")
    options = parser.parse_args()
    if options.float32:
        os.environ.update(ONLY_AVX2)
    with TemporaryDirectory() as scratch:
        data, ratios = Path(scratch), []
        python(STOCK_RECIPE, "make", data, "--clips", options.clips)
        for _ in range(options.rounds):
            stock = stock_speed(data, options.device, options.float32)
            ours = our_speed(data, options.device, options.float32)
            ratios.append(ours / stock)
            print(
                f"Seconds of audio a second: tuned stock {stock:.1f}, ours {ours:.1f}", flush=True
            )
    where = f"{options.device}, {torch.get_num_threads()} thread(s)"
    print(f"Fine-tuning on {where}: {statistics.median(ratios):.2f} times tuned stock")


if __name__ == "__main__":
    main()
