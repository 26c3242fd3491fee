"""The library leaves its caller's process as it found it. The command line need not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from speechbrain.lobes.features import Fbank

from slurpfood.encoders.lobe import LobeBackbone
from slurpfood.encoders.precision import exact_inference
from slurpfood.models.folder import save_model

STORED = Path(__file__).parent / "stored"
CAPS = ["ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"]
CALLER = """
import logging, os, sys, warnings
import threadpoolctl  # its own import sets KMP_DUPLICATE_LIB_OK
import torch, transformers.modeling_utils
from huggingface_hub.utils import are_progress_bars_disabled

def state():
    return {
        **os.environ,
        "filters": [f for f in warnings.filters if f[1] is None and f[2] is Warning],
        "loggers": [logging.getLogger(n).level for n in ("", "slurpfood", "transformers")],
        "handlers": list(logging.root.handlers),
        "threads": torch.get_num_threads(),
        "tf32": (torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32),
        "bars": (transformers.logging.is_progress_bar_enabled(), are_progress_bars_disabled()),
    }

before, (stored, lobe, source) = state(), sys.argv[1:]
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.inference import Recogniser
from slurpfood.models.folder import load_model

for model in ("trained", "enrolled"):
    Recogniser(f"{stored}/format_1/{model}").recognise(f"{stored}/headset.ogg")
generator = torch.get_rng_state()
load_model(lobe)
assert "speechbrain" in sys.modules and torch.equal(generator, torch.get_rng_state())
Wav2Vec2Backbone.from_source(source)
after = state()
changed = [key for key in before | after if before.get(key) != after.get(key)]
assert not changed, changed
"""


def python(*arguments):
    clean = {key: value for key, value in os.environ.items() if key not in CAPS}
    done = subprocess.run([sys.executable, *arguments], env=clean, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_loading_and_answering_change_nothing_global(tiny_source, tmp_path):
    save_model(tmp_path, "check", {}, [LobeBackbone(Fbank())], {}, card="")
    python("-c", CALLER, STORED, tmp_path, tiny_source("wavlm"))


def test_a_command_caps_the_kernel_caches():
    script = "import os, slurpfood.console as c\nwith c.plain_errors(): print(*os.environ)"
    assert set(CAPS) <= set(python("-c", script).split())


def test_a_record_for_the_file_only_stays_off_the_terminal():
    script = """
import logging, sys, slurpfood.console as c
sys.stderr = sys.stdout
with c.plain_errors():
    for only in (True, False):
        logging.getLogger("slurpfood").info(only, extra={c.FILE_ONLY: only})
"""
    assert python("-c", script).split() == ["False"]


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_tf32_is_off_only_during_inference_on_a_gpu():
    matmul = torch.backends.cuda.matmul
    earlier, matmul.allow_tf32 = matmul.allow_tf32, True
    with exact_inference(torch.device("cuda")):
        inside = matmul.fp32_precision
    after, matmul.allow_tf32 = matmul.allow_tf32, earlier
    assert (inside, after) == ("ieee", True)
