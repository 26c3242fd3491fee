"""From transformers' models to ours: their configs, and their weights under our names."""

import json
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

Config = dict[str, Any]

PLAIN_PATH = "--encoder=transformers takes any audio encoder."


def architecture(config: Config) -> Config:
    """A transformers config without its paths, or the entries that could name code to run."""
    unsafe = ("_", "auto_map", "attn_implementation", "experts_implementation", "quantization")
    return {
        key: architecture(value) if isinstance(value, dict) and key != "label2id" else value
        for key, value in config.items()
        if not key.startswith(unsafe)
    }


def config_of(model: Any) -> Config:
    return architecture(json.loads(model.config.to_json_string()))


def weights_of(model: Any, renames: Mapping[str, str]) -> dict[str, Tensor]:
    """The weights after each of `renames` in turn, with attention's three inputs as one."""
    weights = {}
    for name, weight in model.state_dict().items():
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = weight
    for name in [name for name in weights if ".q_proj." in name]:
        query = weights.pop(name)
        # Whisper's keys have no bias. One added to every key cancels in the softmax.
        key = weights.pop(name.replace("q_proj", "k_proj"), torch.zeros_like(query))
        value = weights.pop(name.replace("q_proj", "v_proj"))
        weights[name.replace("q_proj", "inputs")] = torch.cat([query, key, value])
    return weights
