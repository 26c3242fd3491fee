"""Downloads from a loopback server that misbehaves as real ones do."""

import errno
import hashlib
import io
import logging
import random
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from slurpfood_prep import transfer
from slurpfood_prep.download import fetch, fetch_archive
from slurpfood_prep.errors import InputError

CONTENT = random.Random(0).randbytes(10_000)


def md5(content):
    return f"md5:{hashlib.md5(content).hexdigest()}"


def tar_of(*others):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo("audio/a.flac")
        member.size = len(CONTENT)
        tar.addfile(member, io.BytesIO(CONTENT))
        for name, kind, target in others:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Takes a fault for each request: a status, or `("cut" or "stall", after so many bytes)`."""

    def do_GET(self):
        site = self.server.site
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        site.asked.append(SimpleNamespace(path=self.path, start=start, headers=self.headers))
        fault = site.faults.pop(0) if site.faults else ("none", None)
        start, length = start * site.has_ranges, len(site.content)
        if isinstance(fault, int) or start >= length:
            self.send_error(fault if isinstance(fault, int) else 416)
            return
        self.send_response(206 if start else 200)
        if site.tells_length:
            self.send_header("Content-Length", str(length - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{length - 1}/{length}")
        self.end_headers()
        self.wfile.write(site.content[start:][: fault[1]])
        if fault[0] == "stall":
            self.rfile.read()  # until the client gives up

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SLURPFOOD_MIRROR", raising=False)
    monkeypatch.setattr(transfer, "PAUSES", (0, 0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        root = f"http://127.0.0.1:{server.server_port}"
        server.site = SimpleNamespace(root=root, url=f"{root}/a.tar.gz", content=CONTENT, asked=[])
        server.site.faults, server.site.has_ranges, server.site.tells_length = [], True, True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.site
        server.shutdown()


def fetched(site, folder):
    content = fetch(site.url, folder / "a", md5(CONTENT)).read_bytes()
    assert [path.name for path in folder.iterdir()] == ["a"]
    return content


def starts(site):
    return [request.start for request in site.asked]


def test_a_download_gives_its_own_name(site, tmp_path):
    fetched(site, tmp_path)
    assert site.asked[0].headers["User-Agent"] == "slurpfood"


@pytest.mark.parametrize("tells_length", [True, False])
def test_a_download_goes_on_after_any_number_of_cuts(site, tmp_path, tells_length):
    site.faults, site.tells_length = [("cut", 1000)] * 9, tells_length
    assert fetched(site, tmp_path) == CONTENT
    assert starts(site) == list(range(0, 10_000, 1000))


def test_a_download_goes_on_after_a_stall_and_a_busy_server(site, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 1.0)
    site.faults = [429, ("stall", 9500), 503]
    assert fetched(site, tmp_path) == CONTENT
    assert starts(site) == [0, 0, 9500, 9500]


def test_a_server_that_ignores_ranges_is_read_from_the_start(site, tmp_path):
    site.faults, site.has_ranges = [("cut", 9500), ("cut", 100)], False
    assert fetched(site, tmp_path) == CONTENT


def test_the_next_run_goes_on_from_what_arrived(site, tmp_path):
    site.faults = [("cut", 9500), *[503] * 3]
    with pytest.raises(InputError, match=f"(?s)503.*by hand.*put it in {tmp_path}$"):
        fetched(site, tmp_path)
    assert fetched(site, tmp_path) == CONTENT
    assert starts(site) == [0, *[9500] * 4]


@pytest.mark.parametrize("length", [500, 10_000, 20_000])
def test_wrong_bytes_from_an_earlier_run_are_fetched_again(site, tmp_path, length):
    (tmp_path / ".unfinished-a").mkdir()
    (tmp_path / ".unfinished-a" / "a").write_bytes(bytes(length))
    assert fetched(site, tmp_path) == CONTENT


def test_a_refusal_is_not_retried_and_says_where_an_archive_goes(site, tmp_path):
    site.faults, archive = [403], tar_of()
    with pytest.raises(InputError, match=f"(?s)403.*a.tar.gz and put it in {tmp_path}$"):
        fetch_archive(site.url, tmp_path / "audio", md5(archive))
    (tmp_path / "a.tar.gz").write_bytes(archive)
    fetch_archive(site.url, tmp_path / "audio", md5(archive))
    assert (tmp_path / "audio" / "a.flac").read_bytes() == CONTENT and len(site.asked) == 1


def test_a_mirror_is_used_and_checked(site, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURPFOOD_MIRROR", f"{site.root}/mirror/")
    fetch("https://127.0.0.1/files/a", tmp_path / "a", md5(CONTENT))
    assert site.asked[0].path == "/mirror/127.0.0.1/files/a"
    with pytest.raises(InputError, match="checksum"):
        fetch("https://127.0.0.1/files/b", tmp_path / "b", md5(b"other"))


def test_threads_fetch_quietly_and_leave_only_the_files(site, tmp_path, caplog, capsys):
    names = [f"{number}.wav" for number in range(20)]
    with caplog.at_level(logging.INFO), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: fetch(site.url, tmp_path / n, md5(CONTENT), quiet=True), names))
    assert {path.name for path in tmp_path.iterdir()} == set(names)
    assert caplog.text + capsys.readouterr().err == ""


def test_room_to_unpack_is_checked_before_the_download(site, tmp_path, monkeypatch):
    site.content = tar_of()
    disk = SimpleNamespace(total=10**9, free=1.5 * len(site.content))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with pytest.raises(InputError, match=r"needs .* GB for a\.tar\.gz, but its disk has"):
        fetch_archive(site.url, tmp_path / "audio", md5(site.content))
    assert list(tmp_path.iterdir()) == []


def test_an_archive_that_could_not_be_unpacked_is_not_fetched_again(site, tmp_path, monkeypatch):
    def disk_is_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    site.content = tar_of()
    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(shutil, "copyfileobj", disk_is_full)
        fetch_archive(site.url, tmp_path / "audio", md5(site.content))
    fetch_archive(site.url, tmp_path / "audio", md5(site.content))
    assert [path.name for path in tmp_path.rglob("*")] == ["audio", "a.flac"]
    assert len(site.asked) == 1


def test_unpacking_follows_a_linked_folder(site, tmp_path):
    site.content = tar_of(("audio/b.flac", tarfile.SYMTYPE, "a.flac"))
    (tmp_path / "disk").mkdir()
    (tmp_path / "audio").symlink_to("disk")
    fetch_archive(site.url, tmp_path / "audio", md5(site.content))
    assert (tmp_path / "disk" / "b.flac").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "kind", "target"),
    [
        ("../../outside", tarfile.REGTYPE, ""),
        ("{}/outside", tarfile.REGTYPE, ""),
        ("audio/link", tarfile.SYMTYPE, "{}"),
        ("audio/link", tarfile.LNKTYPE, "../outside"),
        ("audio/pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_an_archive_writes_nothing_outside_its_folder(site, tmp_path, name, kind, target):
    site.content = tar_of((name.format(tmp_path), kind, target.format(tmp_path)))
    with pytest.raises(InputError, match="cannot be unpacked"):
        fetch_archive(site.url, tmp_path / "audio", md5(site.content))
    assert [path.name for path in tmp_path.rglob("*")] == [".unfinished-audio", "a.tar.gz"]
