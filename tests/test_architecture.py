import json

import pytest
import torch
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.nnet.pooling import AttentionPooling
from torch import nn

from slurpfood.encoders.architecture import describe, rebuild
from slurpfood_prep.errors import InputError


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GRU(8, 4, 2, batch_first=True, bidirectional=True),
        lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        lambda: nn.Sequential(nn.BatchNorm1d(20), nn.LayerNorm(8), nn.GELU()),
        lambda: AttentionPooling(8),
        lambda: ECAPA_TDNN(8, lin_neurons=4, channels=[16] * 4 + [48]),
    ],
)
def test_a_rebuilt_module_computes_the_same(make):
    module, frames = make().eval(), torch.randn(2, 20, 8)
    copy = rebuild(json.loads(json.dumps(describe(module)))).eval()
    copy.load_state_dict(module.state_dict())
    torch.testing.assert_close(copy(frames), module(frames))


def test_an_attribute_that_is_code_is_refused_by_name():
    module = nn.Identity()
    module.squash = lambda frames: frames
    with pytest.raises(InputError, match="'squash' holds a function"):
        describe(module)


@pytest.mark.parametrize("name", ["os.system", "subprocess.Popen", "not_imported.Pooling"])
def test_a_description_names_nothing_but_modules_that_are_at_hand(name):
    with pytest.raises(InputError, match=name):
        rebuild(describe(nn.Identity()) | {"class": name})
