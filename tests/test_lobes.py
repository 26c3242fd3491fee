import pytest
import torch
from speechbrain.integrations.huggingface.wav2vec2 import Wav2Vec2
from speechbrain.lobes.features import MFCC, Fbank
from speechbrain.lobes.models.convolution import ConvolutionFrontEnd
from speechbrain.lobes.models.CRDNN import CRDNN
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.lobes.models.transformer.Transformer import PositionalEncoding, TransformerEncoder
from speechbrain.lobes.models.transformer.TransformerASR import EncoderWrapper, TransformerASR
from speechbrain.lobes.models.Xvector import Xvector
from speechbrain.nnet.normalization import BatchNorm1d
from speechbrain.processing.features import InputNormalization

from slurpfood.encoders.lobe import LobeBackbone
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.testing import check_backbone
from slurpfood_prep.errors import InputError

CONFORMER = {"d_model": 16, "nhead": 2, "num_encoder_layers": 1, "num_decoder_layers": 0}
CONFORMER |= {"d_ffn": 16, "encoder_module": "conformer", "attention_type": "RelPosMHAXL"}
ENCODERS = {
    "none": lambda: [],
    "crdnn": lambda: CRDNN(
        16, cnn_channels=[4, 4], time_pooling=True, rnn_layers=1, rnn_neurons=8, dnn_neurons=8
    ),
    "ecapa": lambda: ECAPA_TDNN(16, lin_neurons=8, channels=[16] * 4 + [48]),
    "xvector": lambda: Xvector(tdnn_channels=[8] * 5, lin_neurons=8, in_channels=16),
    "transformer": lambda: [PositionalEncoding(16), TransformerEncoder(1, 2, 16, d_model=16)],
    "conformer": lambda: [
        ConvolutionFrontEnd((1, 20, 16), 2, 1, (4, 4), (3, 3), (2, 2), (1, 1), (False, False)),
        EncoderWrapper(TransformerASR(5, 16, normalize_before=True, causal=False, **CONFORMER)),
    ],
}


@pytest.mark.parametrize("name", ENCODERS)
def test_speechbrains_lobes_keep_the_rules(name):
    features = [Fbank(n_mels=16), InputNormalization(norm_type="sentence")]
    check_backbone(LobeBackbone(features, ENCODERS[name]()))


def test_features_with_context_and_a_backbone_can_each_be_the_front_end(tiny_source):
    check_backbone(LobeBackbone(MFCC(n_mfcc=4), torch.nn.LazyLinear(8)))
    base = Wav2Vec2Backbone.from_source(tiny_source("wavlm"), "weighted", "half", "lora")
    check_backbone(LobeBackbone(base, torch.nn.GRU(32, 8, batch_first=True)))


def test_in_training_too_batch_norm_leaves_batch_mates_out():
    backbone = LobeBackbone(Fbank(n_mels=16), ENCODERS["ecapa"]()).train()
    features, lengths = torch.randn(2, 30, 16), torch.tensor([20, 30])
    alone = backbone(features[:1], lengths[:1])
    assert torch.equal(backbone(features, lengths)[:1], alone)


def test_an_untrained_batch_norm_takes_its_statistics_once():
    backbone = LobeBackbone(Fbank(n_mels=16), BatchNorm1d(input_size=16))
    features, lengths = 5 + 3 * torch.randn(4, 50, 16), torch.tensor([50] * 4)
    backbone.calibrate(features, lengths)
    backbone.calibrate(2 * features, lengths)
    spread, mean = torch.std_mean(backbone(features, lengths))
    assert (spread.item(), mean.item()) == pytest.approx((1, 0), abs=0.01)


def test_positions_are_added_to_the_frames():
    backbone = LobeBackbone(Fbank(n_mels=16), PositionalEncoding(16))
    frames = torch.randn(5, 16)
    torch.testing.assert_close(backbone.encode(frames) - backbone.encode(0 * frames), frames)


def test_a_clip_that_is_too_long_for_a_lobe_is_named_by_its_length():
    backbone = LobeBackbone(Fbank(n_mels=16), PositionalEncoding(16, max_len=200))
    with pytest.raises(InputError, match=r"a clip of 3\.0 s"):
        backbone(torch.randn(1, 301, 16), torch.tensor([301]))


def test_other_features_have_another_identity():
    identities = [LobeBackbone(Fbank(f_max=top)).identity() for top in (4000, 4000, 8000)]
    assert identities[0] == identities[1] != identities[2]


def test_what_cannot_work_is_refused_before_training(tiny_source, tmp_path):
    with pytest.raises(InputError, match="norm_type: sentence"):
        LobeBackbone([Fbank(), InputNormalization()])
    with pytest.raises(InputError, match="cannot encode a clip"):
        LobeBackbone(Fbank(n_mels=40), torch.nn.Linear(80, 8))
    with pytest.raises(InputError, match="width varies"):
        LobeBackbone(Fbank(), torch.nn.Flatten())
    with pytest.raises(InputError, match="made with !new:"):
        LobeBackbone(Fbank)
    with pytest.raises(InputError, match="--encoder=transformers"):
        LobeBackbone(Wav2Vec2(str(tiny_source("wav2vec2")), str(tmp_path)))
