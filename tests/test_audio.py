import contextlib
import io
import socket
import sys
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from slurpfood.audio import SAMPLE_RATE, as_clip, decode, load_audio
from slurpfood_prep.errors import InputError
from slurpfood_prep.headers import duration

SECONDS = 3
ENCODINGS = {
    "wav 8-bit": ("wav", "pcm_u8", 22_050, 1),
    "wav 16-bit": ("wav", "pcm_s16le", 16_000, 1),
    "wav 24-bit": ("wav", "pcm_s24le", 96_000, 2),
    "wav 32-bit": ("wav", "pcm_s32le", 48_000, 2),
    "wav float": ("wav", "pcm_f32le", 44_100, 1),
    "wav double": ("wav", "pcm_f64le", 11_025, 1),
    "wav telephone": ("wav", "pcm_mulaw", 8_000, 1),
    "wav dictaphone": ("wav", "adpcm_ima_wav", 32_000, 1),
    "wav surround": ("wav", "pcm_s16le", 48_000, 6),
    "aiff": ("aiff", "pcm_s16be", 44_100, 2),
    "caf": ("caf", "pcm_s16le", 44_100, 1),
    "flac": ("flac", "flac", 44_100, 2),
    "mp3": ("mp3", "libmp3lame", 44_100, 2),
    "mp3 telephone": ("mp3", "libmp3lame", 8_000, 1),
    "opus": ("ogg", "libopus", 48_000, 1),
    "ogg flac": ("ogg", "flac", 16_000, 1),
    "m4a": ("ipod", "aac", 44_100, 2),
    "m4a lossless": ("ipod", "alac", 48_000, 1),
    "aac": ("adts", "aac", 44_100, 1),
    "webm": ("webm", "libopus", 48_000, 2),
    "wma": ("asf", "wmav2", 44_100, 1),
    "wave64": ("w64", "pcm_s16le", 16_000, 1),
    "au": ("au", "pcm_s16be", 16_000, 1),
}

VIDEOS = {  # the container, and the codecs of its picture and its sound
    "avi": ("avi", "mpeg4", "libmp3lame"),
    "mpeg": ("mpeg", "mpeg1video", "mp2"),
    "vob": ("vob", "mpeg2video", "ac3"),
    "mts": ("mpegts", "mpeg2video", "aac"),
    "flv": ("flv", "flv", "aac"),
    "wmv": ("asf", "wmv2", "wmav2"),
    "mkv": ("matroska", "mpeg4", "aac"),
    "mp4": ("mp4", "mpeg4", "aac"),
}


def voice(rate=SAMPLE_RATE, seconds=SECONDS):
    """Syllables of a gliding vowel, inside the telephone band."""
    time = np.arange(int(rate * seconds)) / rate
    phase = 2 * np.pi * (220 * time + 8 * np.sin(5 * time))
    vowel = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 8))
    return (0.3 * vowel * np.sin(2 * np.pi * time) ** 2).astype(np.float32)


class Pipe(io.BytesIO):
    """A recorder that streams cannot go back to fill in the length."""

    def seekable(self):
        return False


def encode(
    container, codec, rate, channels, seconds=SECONDS, file_type=io.BytesIO, start=0, picture=None
):
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[channels]
    samples = np.tile(voice(rate, seconds), (channels, 1))
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout=layout)
    frame.sample_rate, frame.pts = rate, start * rate
    file = file_type()
    with av.open(file, "w", format=container) as output:
        film = output.add_stream(picture, rate=25, width=32, height=32) if picture else None
        stream = output.add_stream(codec, rate=rate, layout=layout)
        stream.codec_context.bit_rate = 32_000 if rate == 8000 else 96_000
        packets = [*stream.encode(frame), *stream.encode(None)]
        if film:  # it goes on for a second after the sound
            black = np.zeros((32, 32, 3), np.uint8)
            for _ in range(25 * (seconds + 1)):
                packets += film.encode(av.VideoFrame.from_ndarray(black))
            packets += film.encode(None)
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def video(name, seconds=SECONDS):
    container, picture, codec = VIDEOS[name]
    return encode(container, codec, 48_000, 1, seconds, picture=picture)


def written(**options):
    file = io.BytesIO()
    soundfile.write(file, voice(), SAMPLE_RATE, **options)
    return file.getvalue()


def likeness(clip, reference):
    """The correlation at the best lag, since some codecs delay the sound."""
    size = len(clip) + len(reference)
    lags = np.fft.irfft(np.fft.rfft(clip, size) * np.fft.rfft(reference, size).conj())
    return lags.max() / np.linalg.norm(clip) / np.linalg.norm(reference)


@pytest.fixture
def save(tmp_path):
    def save(content, name="clip, $5 ñ %d #1.WAV"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def save_samples(tmp_path):
    def save_samples(samples, rate=SAMPLE_RATE):
        soundfile.write(tmp_path / "clip.wav", samples, rate, subtype="FLOAT")
        return tmp_path / "clip.wav"

    return save_samples


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_format_sounds_the_same_whatever_its_extension(save, name):
    path = save(encode(*ENCODINGS[name]))
    clip, reference = load_audio(path), as_clip(voice())
    assert clip.dtype == np.float32
    assert len(clip) / SAMPLE_RATE == pytest.approx(SECONDS, abs=0.07)
    assert duration(path) == pytest.approx(SECONDS, abs=0.2)  # with the encoder's padding
    assert likeness(clip, reference) > 0.99
    assert clip.std() == pytest.approx(reference.std(), rel=0.15)


def test_amr(save):
    # PyAV cannot write AMR. This is voice(8000) through opencore-amr at 12.2 kbit/s.
    path = save(Path(__file__).with_name("voice.amr").read_bytes())
    assert duration(path) == pytest.approx(SECONDS)
    assert likeness(load_audio(path), voice()) > 0.7  # it keeps the spectrum, not the wave
    with pytest.raises(InputError, match="cut off"):
        load_audio(save(path.read_bytes()[:-500]))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
@pytest.mark.parametrize("name", ["opus", "mp3"])
def test_a_file_name_in_another_encoding(save, name):
    content = encode(*ENCODINGS[name])
    assert np.array_equal(load_audio(save(content, "ferm\udc82")), load_audio(save(content)))


def test_ogg_vorbis(tmp_path):
    soundfile.write(tmp_path / "clip.ogg", voice(44_100), 44_100)
    assert likeness(load_audio(tmp_path / "clip.ogg"), voice()) > 0.99


@pytest.mark.parametrize("extension", ["", ".raw", ".mp3", ".m3u8", ".png", ".txt"])
@pytest.mark.parametrize("name", ["wav 16-bit", "mp3", "m4a"])
def test_the_extension_changes_no_sample(save, name, extension):
    content = encode(*ENCODINGS[name])
    assert np.array_equal(load_audio(save(content, f"x{extension}")), load_audio(save(content)))


@pytest.mark.parametrize("name", ["wav 16-bit", "flac", "mp3", "webm", "aac", "caf", "wma"])
def test_a_streamed_file_that_states_no_length_is_whole(save, name):
    path = save(encode(*ENCODINGS[name], file_type=Pipe))
    assert duration(path) == pytest.approx(SECONDS, abs=0.07)
    assert likeness(load_audio(path), voice()) > 0.99


def test_tags_after_the_sound_are_passed_over(save):
    for name in ("mp3", "wav 16-bit", "opus"):
        content = encode(*ENCODINGS[name])
        tagged = load_audio(save(content + b"LYRICSBEGIN" + bytes(2000)))
        assert np.array_equal(tagged, load_audio(save(content)))


def test_a_tag_at_the_end_of_bare_aac_is_no_cut(save):
    content = encode(*ENCODINGS["aac"])
    tagged = load_audio(save(content + b"TAG" + b"take 1".ljust(125)))
    assert np.array_equal(tagged, load_audio(save(content)))


@pytest.mark.parametrize("second_rate", [48_000, 16_000])
@pytest.mark.parametrize(
    "name", ["wav 16-bit", "aiff", "flac", "mp3", "opus", "ogg flac", "m4a", "aac", "webm", "wma"]
)
def test_files_that_were_joined_are_heard_one_after_the_other(save, name, second_rate):
    container, codec, *_ = ENCODINGS[name]
    shapes = [(48_000, 2, 0.5), *[(second_rate, 1, 1)] * 4]
    parts = [encode(container, codec, *shape) for shape in shapes]
    path = save(b"".join(parts))
    apart = np.concatenate([decode(save(part, "part")) for part in parts])
    assert duration(path) == pytest.approx(len(apart) / SAMPLE_RATE, abs=0.1)
    assert len(decode(path)) == pytest.approx(len(apart), abs=3)
    assert likeness(decode(path), apart) > 0.99


def test_a_cut_in_the_last_of_some_joined_files_is_refused(save):
    for name in ("wav 16-bit", "flac", "mp3", "opus"):
        content = encode(*ENCODINGS[name])
        with pytest.raises(InputError, match="cut off"):
            load_audio(save(content + content[: len(content) // 2]))


def test_mp3s_that_state_no_length_are_joined_too_whatever_tags_they_end_in(save):
    bare = encode(*ENCODINGS["mp3"], seconds=1, file_type=Pipe)
    bare, tag = bare[bare.index(b"\xff\xfb") :], b"TAG" + b"take 1".ljust(125)
    assert len(decode(save((bare + tag) * 5))) / SAMPLE_RATE == pytest.approx(5.1, abs=0.15)
    path = save(encode(*ENCODINGS["mp3"]) + bare * 2)
    assert len(decode(path)) / SAMPLE_RATE == pytest.approx(5.1, abs=0.1)
    assert duration(path) == pytest.approx(5.1, abs=0.1)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_big_endian_wav(save, subtype):
    content = written(format="WAV", subtype=subtype, endian="BIG")
    assert np.allclose(decode(save(content)), voice(), atol=1e-4)
    with pytest.raises(InputError, match="cut off"):
        decode(save(content[: len(content) // 2]))


@pytest.mark.parametrize("size", [0, 1000, 16_000, 10**9, 2 * 10**9, 2**32 - 1])
@pytest.mark.parametrize(
    ("options", "mark", "offset", "length", "order"),
    [
        ({"format": "WAV"}, b"data", 4, 4, "little"),
        ({"format": "WAV", "subtype": "PCM_U8"}, b"data", 4, 4, "little"),
        ({"format": "WAV", "subtype": "FLOAT", "endian": "BIG"}, b"data", 4, 4, "big"),
        ({"format": "RF64"}, b"ds64", 16, 8, "little"),
        ({"format": "W64"}, b"data", 16, 8, "little"),
        ({"format": "AIFF"}, b"SSND", 4, 4, "big"),
        ({"format": "CAF"}, b"data", 4, 8, "big"),
    ],
)
def test_a_size_that_was_never_brought_up_to_date(save, options, mark, offset, length, order, size):
    content = written(**options)
    at = content.index(mark) + offset
    path = save(content[:at] + size.to_bytes(length, order) + content[at + length :])
    assert duration(path) == SECONDS
    assert np.array_equal(decode(path), decode(save(content, "whole")))


def test_a_flac_that_states_the_length_of_its_first_second(save):
    content = written(format="FLAC")
    path = save(content[:22] + (SAMPLE_RATE // 2).to_bytes(4) + content[26:])
    assert np.array_equal(decode(path), decode(save(content, "whole")))


def test_the_last_piece_of_a_divided_flac(save):
    content = written(format="FLAC")
    with av.open(save(content)) as source:
        first, *_, kept, _, _ = source.demux()
    piece = decode(save(content[: first.pos] + content[kept.pos :], "piece"))
    assert np.array_equal(piece, decode(save(content))[kept.pts :])


@pytest.mark.parametrize(
    "after", [b"LIST\x00\x10\0\0" + b"\xee" * 4096, b"ID3" + b"\xee" * 4096, bytes(4096)], ids=len
)
def test_what_follows_a_wavs_samples_is_not_heard(save, after):
    assert len(decode(save(written(format="WAV") + after))) == SECONDS * SAMPLE_RATE


@pytest.mark.parametrize("name", ["opus", "ogg flac", "webm", "m4a", "flac"])
def test_a_recording_whose_clock_starts_late(save, name):
    path = save(encode(*ENCODINGS[name], start=100))
    assert duration(path) == pytest.approx(SECONDS, abs=0.07)
    assert likeness(load_audio(path), voice()) > 0.99


def ogg_pages(content):
    return [b"OggS" + page for page in content.split(b"OggS")[1:]]


def test_an_ogg_whose_recorder_never_marked_its_end(save):
    *pages, last = ogg_pages(encode(*ENCODINGS["opus"], seconds=2.25))
    last, checksum = bytearray(last), 0
    last[5], last[22:26] = 0, bytes(4)
    for byte in last:
        checksum ^= byte << 24
        for _ in range(8):
            checksum = checksum << 1 ^ (0x104C11DB7 if checksum >> 31 else 0)
    last[22:26] = checksum.to_bytes(4, "little")
    clip = load_audio(save(b"".join([*pages, last])))
    assert likeness(clip, voice(seconds=2.25)) > 0.99


def test_an_ogg_that_has_lost_a_page_is_refused(save):
    pages = ogg_pages(encode(*ENCODINGS["opus"]))
    with pytest.raises(InputError, match="cut off"):
        load_audio(save(b"".join(pages[:3] + pages[4:])))


@pytest.mark.parametrize("name", VIDEOS)
def test_the_sound_of_a_video(save, name):
    path = save(video(name))
    assert duration(path) == pytest.approx(SECONDS, abs=0.1)
    assert likeness(load_audio(path), voice()) > 0.98


@pytest.mark.parametrize("name", ["avi", "flv", "mkv", "mp4"])  # the others state no length
def test_a_cut_off_video_is_refused(save, name):
    content = video(name)
    with pytest.raises(InputError, match="cut off"):
        load_audio(save(content[: len(content) // 2]))


def test_packets_that_tell_no_length_are_measured_by_decoding(save, monkeypatch):
    """As in WMA Pro, for which there is no free encoder."""
    opened = av.open

    class WithoutLengths(contextlib.AbstractContextManager):
        def __init__(self, *arguments, **options):
            self.container = opened(*arguments, **options)

        def __getattr__(self, name):
            return getattr(self.container, name)

        def __exit__(self, *_):
            self.container.close()

        def close(self):
            self.container.close()

        def demux(self, *arguments, **options):
            for packet in self.container.demux(*arguments, **options):
                packet.duration = 0
                yield packet

    path = save(encode(*ENCODINGS["wma"]))
    monkeypatch.setattr(av, "open", WithoutLengths)
    assert duration(path) == pytest.approx(SECONDS, abs=0.1)


@pytest.mark.parametrize("name", [*ENCODINGS, *VIDEOS])
def test_a_stretch_is_the_same_sound_as_that_part_of_the_whole(save, name):
    path = save(video(name, 5) if name in VIDEOS else encode(*ENCODINGS[name], seconds=5))
    whole = decode(path)
    for start, end in [(0.1, 0.9), (1.2, 2), (3.9, 4.7)]:
        stretch = decode(f"{path}#t={start},{end}")
        expected = whole[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        assert len(stretch) == pytest.approx(len(expected), abs=1)
        assert likeness(stretch, expected) > 0.99
        if name not in ("webm", "wma", "flv", "wmv", "mkv"):  # their clocks count milliseconds
            assert np.corrcoef(stretch[:9000], expected[:9000])[0, 1] > 0.99


def test_a_stretch_runs_across_joined_files(save):
    path = save(encode(*ENCODINGS["opus"]) * 2)
    assert likeness(decode(f"{path}#t=2,4.5"), decode(path)[32_000:72_000]) > 0.999


def test_a_stretch_of_a_file_of_hours_takes_little_memory(tmp_path):
    path, header = tmp_path / "day.wav", written(format="WAV")[:40] + b"\xff" * 4
    with path.open("wb") as file:
        file.write(header)
        file.seek(2 * 3 * 3600 * SAMPLE_RATE, 1)  # a hole, which takes no space
        file.write(written(format="WAV")[44:])
    tracemalloc.start()
    try:
        assert np.allclose(decode(f"{path}#t=10800,"), voice(), atol=1e-4)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_file_whose_name_looks_like_a_stretch_is_heard_whole(save):
    assert duration(save(written(format="WAV"), "take#t=1,2")) == SECONDS


@pytest.mark.parametrize("name", ["wav 16-bit", "flac", "mp3", "opus", "m4a", "webm", "aiff"])
def test_damage_gives_finite_samples_or_an_input_error(save, name):
    content = np.frombuffer(encode(*ENCODINGS[name], seconds=0.3), np.uint8)
    random = np.random.default_rng(0)
    for _ in range(40):
        damaged = content.copy()
        places = random.integers(-700, 120, size=6)  # headers stand at either end
        damaged[places] = random.integers(256, size=6)
        with contextlib.suppress(InputError):
            assert np.isfinite(load_audio(save(damaged.tobytes()))).all()


def test_decode_keeps_the_recorded_samples(save_samples):
    assert np.array_equal(decode(save_samples(voice() / 7)), voice() / 7)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda clip: clip / 1000, id="quiet"),
        pytest.param(lambda clip: clip * 32_768, id="floats at the scale of integers"),
        pytest.param(lambda clip: clip / 10 + 0.3, id="offset"),
        pytest.param(lambda clip: np.stack([0 * clip, clip], axis=1), id="dead channel"),
        pytest.param(lambda clip: np.stack([clip, -clip], axis=1), id="opposite polarity"),
    ],
)
def test_a_recorders_flaws_are_undone(save_samples, spoil):
    assert np.allclose(load_audio(save_samples(spoil(voice()))), as_clip(voice()), atol=1e-4)


def test_neither_a_click_nor_a_long_pause_changes_the_level():
    pause = np.zeros(10 * SAMPLE_RATE)
    pause[:40] = np.resize([1, -1], 40)
    clip = as_clip(np.concatenate([pause, voice() / 20]))
    assert np.allclose(clip[len(pause) :], as_clip(voice()), atol=0.01)


@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_stays_silent(level):
    assert not as_clip(np.full(800, level)).any()


def test_an_array_sounds_like_its_file(tmp_path):
    stereo = (np.stack([voice(44_100), voice(44_100) / 2], axis=1) * 30_000).astype(np.int16)
    soundfile.write(tmp_path / "clip.wav", stereo, 44_100)
    for samples in (stereo, stereo.T, stereo.tolist(), (stereo + 32_768.0).astype(np.uint16)):
        assert np.allclose(as_clip(samples, 44_100), load_audio(tmp_path / "clip.wav"), atol=1e-5)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        ([], 16_000, "too short"),
        (np.zeros((2, 2, 800)), 16_000, "1 or 2 axes"),
        (np.zeros((500, 500)), 16_000, "not that of one recording"),
        (["a"] * 800, 16_000, "must be numbers"),
        (np.zeros(800), 0, "rate must be positive"),
        (np.zeros(800), 8, "longer than 60 s"),
        (np.full(800, np.nan), 16_000, "NaN"),
    ],
)
def test_a_bad_array_is_refused(samples, rate, cause):
    with pytest.raises(InputError, match=cause):
        as_clip(samples, rate)


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.8])
@pytest.mark.parametrize("name", sorted(ENCODINGS.keys() - {"wma"}))  # its cuts can fall unseen
def test_a_cut_off_file_is_refused_by_name(save, capfd, name, kept):
    content = encode(*ENCODINGS[name])
    path = save(content[: int(len(content) * kept)], "broken.wav")
    capfd.readouterr()
    with pytest.raises(InputError, match=r"broken\.wav: .*(cut off|no audio)"):
        load_audio(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(0), "no audio"),
        (np.zeros(399), "too short"),
        (np.zeros(60 * SAMPLE_RATE + 1), "longer than 60 s"),
        (np.r_[np.zeros(800), np.nan], "NaN"),
        (np.r_[np.zeros(800), np.inf], "infinite"),
    ],
)
def test_unusable_samples_are_refused_by_name(save_samples, samples, cause):
    with pytest.raises(InputError, match=rf"clip\.wav: .*{cause}"):
        load_audio(save_samples(samples))


@pytest.mark.parametrize("samples", [400, 60 * SAMPLE_RATE])
def test_the_limits_themselves_are_accepted(save_samples, samples):
    assert len(load_audio(save_samples(np.zeros(samples)))) == samples


@pytest.mark.parametrize(("file_type", "most_megabytes"), [(io.BytesIO, 0.4), (Pipe, 3)])
def test_a_long_file_is_refused_in_little_memory(save, file_type, most_megabytes):
    path = save(encode("flac", "flac", 8000, 1, seconds=240, file_type=file_type))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="longer than 60 s"):
            load_audio(path)
        assert tracemalloc.get_traced_memory()[1] < most_megabytes * 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("read", [load_audio, duration])
def test_what_is_not_audio_is_refused_by_name(save, tmp_path, read):
    causes = {
        save(b"", "empty.wav"): "the file is empty",
        save(b"notes on the recordings\n" * 99, "notes.wav"): "not audio",
        save(b"notes on the recordings\n" * 99, "notes.mp3"): "not audio",
        save(b"notes on the recordings\n" * 99, "notes.amr"): "not audio",
        save(np.random.default_rng(0).bytes(9999), "noise.flac"): "holds no audio",
        save(b"todo", "note.mp3"): "not audio",
        tmp_path / "absent.wav": "no such file",
        tmp_path: "not a recording",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=f"{path.name}: {cause}"):
            read(path)


@pytest.mark.parametrize("name", ["list.wav", "list.m3u8"])
def test_a_playlist_opens_nothing_else(save, name):
    save(encode(*ENCODINGS["mp3"]), "private.mp3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/private.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        concat = "ffconcat version 1.0\nfile private.mp3\n"
        for playlist in (hls.format("private.mp3"), hls.format(address), concat):
            with pytest.raises(InputError, match="not audio"):
                load_audio(save(playlist.encode(), name))
        with pytest.raises(InputError, match="no such file"):
            load_audio(address)
        with pytest.raises(BlockingIOError):
            server.accept()
