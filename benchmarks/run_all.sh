#!/usr/bin/env bash
# Every figure in docs/performance.md, in about an hour on two cores.
#   benchmarks/run_all.sh DATA_FOLDER
set -euo pipefail
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
run() { python "$here/$1.py" "${@:2}" 2>"$scratch/log" | grep -v '^test:' || { cat "$scratch/log"; exit 1; }; }

run fine_tuning
run fine_tuning --float32
if python -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    python -m pytest -q "$here/../tests/test_gpu.py"
    run fine_tuning --device cuda --clips 1500
fi

export OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=
run fine_tuning
run step_profile
run every_command
run fast_setting "$1" "$scratch/fast"
run frozen_reuse "$1"
run memory "$1"
run random_kills
