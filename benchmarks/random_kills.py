"""Kill a run at random moments, and compare its final weights with an unbroken run's.

    python benchmarks/random_kills.py [--kills 20]

The model is a tiny WavLM with dropout and layer drop. It saves after every step, so that many of
the kills land in a save.
"""

import argparse
import multiprocessing
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

from slurpfood.config.launch import launch
from slurpfood_prep.files import UNFINISHED

# Each attempt starts with the libraries loaded, so kills land in our code and not in imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["slurpfood.training.run", "transformers.models.wavlm.modeling_wavlm"]
)


def save_tiny_wavlm(folder: Path) -> None:
    config = transformers.WavLMConfig(
        hidden_size=48, num_hidden_layers=3, intermediate_size=512, conv_dim=[16] * 7
    )
    transformers.WavLMModel(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)


def start(scratch: Path, name: str) -> multiprocessing.process.BaseProcess:
    arguments = [
        "quickstart",
        "--encoder=wavlm",
        f"--encoder_source={scratch / 'wavlm'}",
        "--frozen_layers=0",
        "--number_of_epochs=3",
        "--ckpt_interval_steps=1",
        "--noprogressbar",
        f"--cache_folder={scratch / name}-cache",
        f"--output_folder={scratch / name}",
    ]
    process = PROCESSES.Process(target=launch, args=[arguments])
    process.start()
    return process


def newest_checkpoint(run: Path) -> Path | None:
    return max(run.glob("save/epoch-*.pt"), default=None)


def kill_once(scratch: Path, number: int, chance: random.Random) -> bool:
    """Start the run and kill it. Say whether that left a file half written."""
    run = scratch / "killed"
    before = newest_checkpoint(run)
    process = start(scratch, "killed")
    if number % 4 == 0:  # while it prepares, encodes or resumes
        time.sleep(chance.uniform(0, 2))
    else:  # once it trains; every other time, in a save
        while process.is_alive() and newest_checkpoint(run) == before:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.2))
        while number % 2 and process.is_alive() and not any(run.glob(f"save/{UNFINISHED}*")):
            time.sleep(0.001)
    if not process.is_alive():
        sys.exit(f"The run ended before kill {number + 1}. Give it more epochs.")
    process.kill()
    process.join()
    return any(run.rglob(f"{UNFINISHED}*"))


def final_weights(scratch: Path, name: str) -> torch.Tensor:
    start(scratch, name).join()
    state = torch.load(scratch / name / "save" / "epoch-0004-step-0000000.pt")
    return torch.cat(
        [w.flatten() for part in ("weights", "best_weights") for w in state[part].values()]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=20)
    kills, chance = parser.parse_args().kills, random.Random(0)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        save_tiny_wavlm(scratch / "wavlm")
        mid_write = sum(kill_once(scratch, number, chance) for number in range(kills))
        same = torch.equal(final_weights(scratch, "killed"), final_weights(scratch, "unbroken"))
    print(f"{kills} kills, {mid_write} of them mid-write. The weights are equal: {same}")
    sys.exit(not same)


if __name__ == "__main__":
    main()
