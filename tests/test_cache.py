import importlib
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch

from slurpfood.encoders.base import Backbone
from slurpfood.features.cache import CachedFrontEnd
from slurpfood_prep.errors import InputError


class Counting(Backbone):
    width = 400

    def __init__(self, gain=1.0):
        super().__init__()
        self.register_buffer("gain", torch.tensor(gain))
        self.clips_heard = 0

    def front_end(self, clip):
        self.clips_heard += 1
        return clip.unfold(0, 400, 400) * self.gain


def record(path, seed):
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, 4000), 16000)
    return path


@pytest.fixture
def clips(tmp_path):
    return [record(tmp_path / f"{number}.wav", number) for number in range(60)]


def test_a_recording_is_encoded_once_whatever_its_name(clips, tmp_path):
    first = CachedFrontEnd(Counting(), tmp_path)([clips[0], clips[0]])
    second = CachedFrontEnd(Counting(), tmp_path)
    assert torch.equal(second([shutil.copy(clips[0], tmp_path / "copy.wav")])[0], first[1])
    assert second.backbone.clips_heard == 0


def test_new_audio_weights_or_transform_are_never_served_old_features(clips, tmp_path):
    front_end = CachedFrontEnd(Counting(), tmp_path)
    (before,) = front_end(clips[:1])
    assert torch.equal(CachedFrontEnd(Counting(2.0), tmp_path)(clips[:1])[0], 2 * before)
    assert torch.equal(
        CachedFrontEnd(Counting(), tmp_path, transform=np.negative)(clips[:1])[0], -before
    )
    record(clips[0], seed=1)
    assert torch.equal(*front_end(clips[:2]))


def test_an_edited_front_end_is_never_served_old_features(clips, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    lengths = []
    for steps in (5, 50):
        (tmp_path / "edited.py").write_text(
            "from slurpfood.encoders.base import Backbone\n"
            "class Start(Backbone):\n"
            f"    def front_end(self, clip): return clip[:{steps}]\n"
        )
        module = importlib.reload(importlib.import_module("edited"))
        lengths.append(len(CachedFrontEnd(module.Start(), tmp_path)(clips[:1])[0]))
    assert lengths == [5, 50]


def test_a_damaged_entry_is_computed_again(clips, tmp_path):
    front_end = CachedFrontEnd(Counting(), tmp_path)
    (before,) = front_end(clips[:1])
    (entry,) = tmp_path.glob("features/*/*")
    entry.write_bytes(entry.read_bytes()[:500])
    assert torch.equal(front_end(clips[:1])[0], before)


def test_an_entry_with_a_block_of_zeros_is_computed_again(clips, tmp_path):
    front_end = CachedFrontEnd(Counting(), tmp_path)
    (before,) = front_end(clips[:1])
    (entry,) = tmp_path.glob("features/*/*")
    whole = entry.read_bytes()
    for start in range(0, len(whole) - 512, 2048):
        entry.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        assert torch.equal(front_end(clips[:1])[0], before)
        assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_read(clips, tmp_path, monkeypatch):
    expected = CachedFrontEnd(Counting(), tmp_path)(clips)
    next(tmp_path.glob("features/*/*")).write_bytes(bytes(100))

    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    for writer in ("os.utime", "pathlib.Path.write_bytes", "pathlib.Path.write_text"):
        monkeypatch.setattr(writer, refuse)
    front_end = CachedFrontEnd(Counting(), tmp_path, limit_gb=1)
    front_end.fill(clips)
    assert torch.equal(torch.stack(front_end(clips)), torch.stack(expected))
    assert front_end.backbone.clips_heard == 1


def test_only_entries_are_ever_evicted(clips, tmp_path):
    theirs = tmp_path / "features/their_model/model.safetensors"
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(bytes(1000))
    os.utime(theirs, (0, 0))
    CachedFrontEnd(Counting(), tmp_path, limit_gb=500_000 / 1e9).fill(clips)
    assert theirs.exists()


def test_an_edited_helper_or_argument_is_never_served_old_features(clips, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "helped.py").write_text(
        "from slurpfood.encoders.base import Backbone\n"
        "class Start(Backbone):\n"
        "    def __init__(self, more):\n"
        "        super().__init__()\n"
        "        self.more = more\n"
        "    def front_end(self, clip):\n"
        "        from its_helper import STEPS\n"
        "        return clip[: STEPS + self.more]\n"
    )
    lengths = []
    for steps, more in [(5, 0), (50, 0), (50, 1)]:
        (tmp_path / "its_helper.py").write_text(f"STEPS = {steps}")
        monkeypatch.delitem(sys.modules, "its_helper", raising=False)
        importlib.invalidate_caches()
        backbone = importlib.import_module("helped").Start(more)
        lengths.append(len(CachedFrontEnd(backbone, tmp_path)(clips[:1])[0]))
    assert lengths == [5, 50, 51]


def test_the_space_that_is_lacking_is_known_beforehand(clips, tmp_path):
    front_end = CachedFrontEnd(Counting(), tmp_path)
    front_end.fill(clips[:20])
    assert front_end.bytes_lacking(clips) == 40 * 4000 * 4


def test_the_limit_holds_and_the_oldest_entries_go(clips, tmp_path):
    front_end = CachedFrontEnd(Counting(), tmp_path, limit_gb=500_000 / 1e9)
    front_end.fill(clips)
    assert 0 < sum(entry.stat().st_size for entry in tmp_path.glob("features/*/*")) <= 500_000
    front_end(clips[-5:])
    assert front_end.backbone.clips_heard == len(clips)
    front_end(clips[:1])
    assert front_end.backbone.clips_heard == len(clips) + 1


def test_a_job_that_names_no_limit_keeps_to_the_caches_own(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("slurpfood.features.store.DEFAULT_LIMIT_GB", 500_000 / 1e9)
    CachedFrontEnd(Counting(), tmp_path, limit_gb=1).fill(clips)
    CachedFrontEnd(Counting(2.0), tmp_path).fill(clips)
    assert len(list(tmp_path.glob("features/*/*"))) == 2 * len(clips)


def test_jobs_that_evict_each_others_entries_still_get_the_right_features(clips, tmp_path):
    expected = torch.stack(CachedFrontEnd(Counting(), tmp_path / "alone")(clips))
    jobs = [CachedFrontEnd(Counting(), tmp_path, limit_gb=400_000 / 1e9) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for features in pool.map(lambda job: job(clips) and job(clips), jobs):
            assert torch.equal(torch.stack(features), expected)


def test_a_full_disk_is_blamed_on_the_cache(clips, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(InputError, match=r"features cannot be written: No space"):
        CachedFrontEnd(Counting(), tmp_path).fill(clips)


def test_every_bad_file_is_named_at_once(clips, tmp_path):
    clips[3].write_text("not audio")
    clips[50].unlink()
    with pytest.raises(InputError, match=r"(?s)50\.wav.*3\.wav"):
        CachedFrontEnd(Counting(), tmp_path).fill(clips)
