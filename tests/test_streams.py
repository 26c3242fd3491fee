import io
import itertools
import struct
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from slurpfood.audio import decode
from slurpfood.paths import ROOT
from slurpfood.runtime.pipes import read_pipe
from slurpfood.runtime.settings import RawFormat
from slurpfood.runtime.streams import open_stream
from slurpfood_prep.errors import InputError

TONE = (0.5 * np.sin(np.arange(4000) / 7)).astype(np.float32)
INTEGERS = (TONE * 2**23).astype("<i4")


class Trickle(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    step = 1001

    def read1(self, size):
        return super().read1(min(size, self.step))


def wav(samples, rate=16_000, subtype="PCM_16", kind="WAV"):
    soundfile.write(content := io.BytesIO(), samples, rate, subtype, format=kind)
    return content.getvalue()


def with_size(content, size):
    at = content.index(b"data") + 4
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


def piped(content, **raw):
    pieces = read_pipe(Trickle(content), "the pipe", RawFormat(**raw))
    return np.concatenate([channels for channels, _ in pieces], axis=1)


def streamed(source, **options):
    return np.concatenate(list(open_stream(source, **options)))


@pytest.mark.parametrize("size", [0x80000000, 0x7FFFF000, 0xFFFFFFFF, 0, 2048])
def test_a_recorders_guess_at_the_size_does_not_end_the_sound(size):
    assert piped(with_size(wav(TONE), size))[0] == pytest.approx(TONE, abs=1e-4)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
)
def test_every_sample_format_comes_through_a_pipe(kind, subtype):
    stereo = np.c_[TONE, TONE / 2]
    assert piped(wav(stereo, 44_100, subtype, kind)) == pytest.approx(stereo.T, abs=0.02)


def test_arecords_24_bits_lie_low_in_four_bytes():
    shape = struct.pack("<IHHIIHH", 16, 1, 1, 16_000, 64_000, 4, 24)
    header = b"RIFF\x24\0\0\x80WAVEfmt " + shape + b"data\0\0\0\x80"
    assert piped(header + INTEGERS.tobytes())[0] == pytest.approx(TONE, abs=1e-6)


def test_a_tag_is_not_heard_and_a_second_file_is():
    tagged = wav(TONE) + b"LIST\x04\0\0\0INFO"
    assert piped(tagged + wav(-TONE))[0] == pytest.approx(np.r_[TONE, -TONE], abs=1e-4)


def test_bare_samples_are_read_as_described():
    assert piped((INTEGERS >> 8).astype("<i2").tobytes())[0] == pytest.approx(TONE, abs=1e-4)
    assert np.array_equal(piped(TONE.repeat(2).tobytes(), channels=2, encoding="float_le")[1], TONE)


@pytest.mark.parametrize(
    ("content", "raw", "message"),
    [
        (b"", {}, "no sound came"),
        (wav(TONE)[:38], {}, "cut off"),
        (wav(TONE, subtype="IMA_ADPCM"), {}, "compressed"),
        (wav(TONE, kind="FLAC"), {}, "by its name"),
        (wav(TONE, kind="AU"), {}, "by its name"),
        (bytes(99), {"encoding": "S16"}, "must be U8, S16_LE"),
        (bytes(99), {"channels": 0}, "channels"),
    ],
    ids=itertools.count(),
)
def test_a_pipe_that_would_be_misheard_is_refused(content, raw, message):
    with pytest.raises(InputError, match=message):
        piped(content, **raw)


def test_standard_input_is_mixed_and_resampled_as_a_file_is(tmp_path, monkeypatch):
    (path := tmp_path / "a.wav").write_bytes(wav(np.c_[TONE, -TONE / 2], 44_100))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(path.read_bytes())))
    assert streamed("-") == pytest.approx(decode(path), abs=1e-4)


@settings(max_examples=20)
@given(cuts=st.lists(st.integers(0, len(TONE))), rate=st.sampled_from([8000, 16_000, 44_100]))
def test_how_arrays_are_cut_changes_nothing(cuts, rate):
    blocks = np.split(TONE, sorted(cuts))
    expected = soxr.resample(TONE, rate, 16_000)
    assert streamed(blocks, raw=RawFormat(rate)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["tests/voice.amr", "tests/stored/headset.ogg"])
def test_a_streamed_file_is_the_loaded_one(name):
    assert streamed(ROOT / name) == pytest.approx(decode(ROOT / name), abs=1e-4)


@pytest.mark.parametrize(("name", "codec"), [("long.flac", "flac"), ("long.mka", "pcm_s16le")])
def test_a_long_file_is_never_in_memory(tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 16_000, layout="mono")
        for _ in range(1200):
            frame = av.AudioFrame.from_ndarray(TONE[None], "flt", "mono")
            frame.sample_rate = 16_000
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    tracemalloc.start()
    samples = sum(map(len, open_stream(tmp_path / name)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 300 * 16_000
    assert peak < samples * 4 / 10


def test_bad_sources_are_refused_before_anything_is_read(tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    for name, message in {"absent.wav": "no such file", "notes.wav": "not audio"}.items():
        with pytest.raises(InputError, match=f"{name}: {message}"):
            open_stream(tmp_path / name)
    with pytest.raises(InputError, match="not both"):
        open_stream("-", device=1)


def test_a_tensor_is_one_recording_and_not_a_block_for_each_channel():
    assert streamed(torch.tensor(np.stack([TONE, TONE]))) == pytest.approx(TONE)


def test_samples_that_are_no_sound_are_refused():
    with pytest.raises(InputError, match="NaN"):
        streamed([TONE, TONE * np.nan])
    with pytest.raises(InputError, match="16 Hz"):
        streamed(TONE, raw=RawFormat(16))
