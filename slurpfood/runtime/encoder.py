"""Encoders, and whole trained models, as graphs that run on onnxruntime."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .cores import usable_cores

LARGE_BYTES = 30_000_000
MOST_THREADS = 4


class OnnxEncoder:
    """From 16 kHz samples to `[frames, width]`, by a graph of `slurpfood.encoders.onnx`."""

    def __init__(self, graph: bytes | Path) -> None:
        self._session = open_session(graph)

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return self.outputs(clip)[0]

    def outputs(self, clip: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"samples": np.asarray(clip, np.float32)})


def open_session(graph: bytes | Path) -> Any:
    import onnxruntime  # a run whose features are all cached does without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = _threads(graph), 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # or a long clip's would stay
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _threads(graph: bytes | Path) -> int:
    """A small graph's jobs are too short to share out. A large one heeds torch's setting."""
    if (len(graph) if isinstance(graph, bytes) else graph.stat().st_size) < LARGE_BYTES:
        return 1
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else min(usable_cores(), MOST_THREADS)
