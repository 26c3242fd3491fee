"""Encoders, and whole trained models, as graphs that run on onnxruntime."""

from pathlib import Path
from typing import Any

import numpy as np


class OnnxEncoder:
    """From 16 kHz samples to `[frames, width]`, by a graph of `slurpfood.encoders.onnx`."""

    def __init__(self, graph: bytes | Path) -> None:
        self._session = open_session(graph)

    def __call__(self, clip: np.ndarray) -> np.ndarray:
        return self.outputs(clip)[0]

    def outputs(self, clip: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {"samples": np.asarray(clip, np.float32)})


def open_session(graph: bytes | Path) -> Any:
    """On one thread: a clip is many small jobs, between which a pool of threads would spin."""
    import onnxruntime  # a run whose features are all cached does without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # or a long clip's would stay
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
