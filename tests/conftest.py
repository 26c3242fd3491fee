import os
import sys
from pathlib import Path

import pytest
import speechbrain
from hypothesis import settings

# As the commands do, or oneDNN's kernels for every shape would take gigabytes.
for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(cache, "160")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Hypothesis looks into every module, which makes SpeechBrain's old names import absent packages.
for name, module in list(sys.modules.items()):
    if issubclass(type(module), speechbrain.utils.importutils.LazyModule):
        del sys.modules[name]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of corpora that cannot ship with the project."""
    folder = os.environ.get("SLURPFOOD_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SLURPFOOD_TEST_DATA names no folder")
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_model():
    """Makes a three-layer "wavlm", "wav2vec2", "hubert" or "whisper" with random weights."""
    import torch
    import transformers

    family = {
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "intermediate_size": 48,
        "conv_dim": [16] * 7,
        "num_conv_pos_embedding_groups": 4,
    }
    whisper = {
        "d_model": 32,
        "encoder_layers": 3,
        "decoder_layers": 1,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 48,
        "decoder_ffn_dim": 48,
    }

    def make(kind, **options):
        torch.manual_seed(0)
        shape = whisper if kind == "whisper" else family
        config = transformers.AutoConfig.for_model(kind, **(shape | options))
        model = transformers.AutoModel.from_config(config).eval()
        with torch.no_grad():  # fresh biases and gates are constants, which would hide mistakes
            for weight in model.parameters():
                weight += 0.1 * torch.randn_like(weight)
        return model

    return make


@pytest.fixture(scope="session")
def tiny_source(tiny_model, tmp_path_factory):
    """Saves a `tiny_model` as the hub would have it, and gives its folder."""
    import transformers

    def save(kind, **options):
        folder = tmp_path_factory.mktemp(kind)
        tiny_model(kind, **options).save_pretrained(folder)
        if kind != "whisper":
            transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def tiny_ctc(tiny_model, tmp_path_factory):
    """The folder of a random CTC model whose symbols are capital letters."""
    import json

    import transformers

    folder = tmp_path_factory.mktemp("ctc")
    symbols = ["<pad>", "<s>", "</s>", "<unk>", *"|'ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    (folder / "vocab.json").write_text(json.dumps({s: n for n, s in enumerate(symbols)}))
    transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    transformers.Wav2Vec2ForCTC(tiny_model("wav2vec2").config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_meaning(tiny_model, tmp_path_factory):
    """The settings of `--encoder=meaning` for random models that spell byte by byte."""
    import json

    import tokenizers

    whisper, reader = tmp_path_factory.mktemp("recogniser"), tmp_path_factory.mktemp("reader")
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({c: n for n, c in enumerate(alphabet)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    special = ["endoftext", "startoftranscript", "en", "fi", "transcribe", "notimestamps"]
    tokenizer.add_special_tokens([f"<|{name}|>" for name in special])
    tokenizer.save(str(whisper / "tokenizer.json"))
    ends = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 256)
    tiny_model("whisper", vocab_size=262, encoder_layers=1, **ends).save_pretrained(whisper)
    generation = {"lang_to_id": {"<|en|>": 258, "<|fi|>": 259}, "suppress_tokens": [0, 1]}
    (whisper / "generation_config.json").write_text(json.dumps(generation))

    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "$A <|endoftext|>", special_tokens=[("<|endoftext|>", 256)]
    )
    tokenizer.save(str(reader / "tokenizer.json"))
    tiny_model("bert", vocab_size=262, num_hidden_layers=1).save_pretrained(reader)
    steps = [{"type": "models.Transformer", "path": ""}, {"type": "models.Pooling", "path": "pool"}]
    (reader / "modules.json").write_text(json.dumps(steps))
    (reader / "pool").mkdir()
    (reader / "pool" / "config.json").write_text(json.dumps({"pooling_mode_mean_tokens": True}))
    return {"encoder": "meaning", "encoder_source": whisper, "sentence_encoders": reader}
