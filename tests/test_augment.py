import numpy as np
import pytest
import soundfile

from slurpfood.audio import as_clip
from slurpfood.audio.augment import Distant, distant_copies
from slurpfood_prep.errors import InputError

RATE = 16_000
CLIP = as_clip(np.random.default_rng(0).normal(size=RATE))


def folder_with(path, samples, rate=RATE, name="one.wav"):
    path.mkdir(exist_ok=True)
    soundfile.write(path / name, samples, rate)
    return path


def impulses(*at):
    response = np.zeros(2000)
    response[list(at)] = 0.5
    return response


@pytest.mark.parametrize("copy", range(5))
def test_a_simulated_room_rings_on_but_keeps_the_timing(copy):
    click = np.zeros(RATE, np.float32)
    click[4000] = 1
    heard = Distant(copy, snr_db=(100, 100))(click)
    assert heard.dtype == np.float32 and heard.shape == click.shape
    assert 4000 <= np.argmax(abs(heard) > abs(heard).max() / 2) < 4100
    assert heard[5000:6000].std() > 20 * heard[:3000].std()


@pytest.mark.parametrize("samples", [400, RATE])
def test_silence_stays_silent(samples):
    assert not Distant(0)(np.zeros(samples, np.float32)).any()


def test_the_user_s_room_is_used(tmp_path):
    (transform,) = distant_copies(1, [100, 100], folder_with(tmp_path, impulses(700, 1500)))
    echoed = np.convolve(CLIP, impulses(40, 840))[: len(CLIP)]
    assert np.corrcoef(transform(CLIP), echoed)[0, 1] > 0.999


@pytest.mark.parametrize(("seconds", "rate"), [(0.1, 44_100), (90, 8000)])
def test_the_user_s_noise_is_mixed_at_the_asked_level(tmp_path, seconds, rate):
    hum = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(int(seconds * rate)) / rate)
    noises = folder_with(tmp_path / "noise", np.stack([hum, hum], 1), rate)
    (transform,) = distant_copies(1, [10, 10], folder_with(tmp_path / "rooms", impulses(0)), noises)
    heard = transform(CLIP)
    speech = CLIP * (heard @ CLIP) / (CLIP @ CLIP)
    assert 20 * np.log10(speech.std() / (heard - speech).std()) == pytest.approx(10, abs=0.3)
    assert abs(np.fft.rfft(heard)).argmax() == pytest.approx(1000, abs=10)


def test_the_cache_key_follows_the_files_content_and_not_their_place(tmp_path):
    def key(name, response):
        return repr(distant_copies(1, [5, 30], folder_with(tmp_path / name, response)))

    assert key("here", impulses(0)) == key("there", impulses(0)) != key("here", impulses(0, 9))


def test_bad_folders_and_settings_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no audio files"):
        distant_copies(1, [5, 30], noise_folder=tmp_path)
    with pytest.raises(InputError, match="absent"):
        distant_copies(1, [5, 30], tmp_path / "absent")
    (folder_with(tmp_path, np.zeros(2000)) / "text.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"(?s)one\.wav: is silent.*text\.wav"):
        distant_copies(1, [5, 30], tmp_path)
    with pytest.raises(InputError, match="snr_db must be two numbers"):
        distant_copies(1, 10)
    with pytest.raises(InputError, match="augment_copies"):
        distant_copies(0, [5, 30])
