"""A first `python train.py hparams/oov.yaml`, from an empty folder to a score, with no internet.

python benchmarks/first_run.py ANNOTATIONS LISTS FOLDER

SLURP's annotations, and the authors' folder of lists, are served from this machine with a stand-in
for the audio: a short tone for each scenario, under every true file name, in the archive's layout.
A few files are bad, and the first download is cut. The encoder is a tiny, random WavLM.
"""

import hashlib
import io
import json
import os
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import soundfile
import transformers
import typer

from slurpfood.audio import SAMPLE_RATE
from slurpfood.config.launch import launch
from slurpfood.console import plain_errors
from slurpfood_prep import published, slurp
from slurpfood_prep.prepare import SLURP_SPLITS, prepare_split

CUT_AT = 0.95
BAD_EVERY = 4000  # files


def archive_of(annotations: Path) -> tuple[bytes, bytes]:
    """The audio's archive, and a metadata.json."""
    rows, random = slurp.read_slurp(annotations), np.random.default_rng(0)
    pitches = 200 * 1.18 ** rows["scenario"].factorize()[0]
    content, metadata = io.BytesIO(), {}
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for number, row in enumerate(rows.itertuples()):
            recordings = metadata.setdefault(row.sentence_id, {"recordings": {}})["recordings"]
            recordings[row.ID] = {"usrid": f"UNK-{number % 177}"}
            seconds = np.arange(random.integers(1600, 3200)) / SAMPLE_RATE
            tone = np.sin(2 * np.pi * pitches[number] * seconds) + random.normal(
                0, 0.2, len(seconds)
            )
            soundfile.write(file := io.BytesIO(), tone / 4, SAMPLE_RATE, format="FLAC")
            audio = file.getvalue()
            if number % BAD_EVERY == 0:
                audio = [None, b"", audio[: len(audio) // 2], b"<html>"][number // BAD_EVERY % 4]
            if audio is not None:
                member = tarfile.TarInfo(f"slurp_real/{row.ID}")
                member.size = len(audio)
                archive.addfile(member, io.BytesIO(audio))
    return content.getvalue(), json.dumps(metadata).encode()


def serve(files: dict[str, bytes]) -> str:
    """Serve each file at its URL's host and path, as a mirror does, and give the address."""

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url, wanted = f"https:/{self.path}", self.headers["Range"]
            start, whole = int(wanted[len("bytes=") : -1]) if wanted else 0, files[url]
            print(f"{self.headers['User-Agent']} asks for {Path(url).name} from byte {start}")
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(whole) - start))
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
            self.end_headers()
            is_cut = url == slurp.AUDIO_URL and not start
            self.wfile.write(whole[start : int(CUT_AT * len(whole)) if is_cut else None])

        def log_message(self, *_: object) -> None:
            """`do_GET` says more."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def save_tiny_wavlm(folder: Path) -> None:
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    shape |= {"num_hidden_layers": 1, "num_conv_pos_embeddings": 16}
    config = transformers.WavLMConfig(conv_dim=[32] * 7, num_conv_pos_embedding_groups=2, **shape)
    transformers.set_seed(0)
    transformers.WavLMModel(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)


def main(annotations: Path, lists: Path, folder: Path) -> None:
    archive, metadata = archive_of(annotations)
    own = {path.name: path.read_bytes() for path in annotations.glob("*.jsonl")}
    own["metadata.json"] = metadata
    files = {f"{slurp.ANNOTATIONS_URL}/{name}": content for name, content in own.items()}
    at_hand = [name for name in published.CHECKSUMS if (lists / name).is_file()]
    files |= {f"{published.LISTS_URL}/{name}": (lists / name).read_bytes() for name in at_hand}
    address = serve(files | {slurp.AUDIO_URL: archive})
    # Only what stands in for a true file needs another checksum.
    slurp.AUDIO_CHECKSUM = f"md5:{hashlib.md5(archive).hexdigest()}"
    for name in ("metadata.json", "train.jsonl"):
        slurp.ANNOTATION_CHECKSUMS[name] = f"md5:{hashlib.md5(own[name]).hexdigest()}"

    folder.mkdir(parents=True)
    os.chdir(folder)
    cache = str(Path("cache").absolute())
    os.environ |= {"SLURPFOOD_MIRROR": address, "no_proxy": "127.0.0.1", "XDG_CACHE_HOME": cache}
    save_tiny_wavlm(Path("wavlm"))
    started = time.process_time()
    launch(["oov", "--encoder_source=wavlm"])
    print(f"That took {time.process_time() - started:.0f} s of CPU")
    for split in SLURP_SPLITS:
        if set(published.LISTS.get(split, ())) <= set(at_hand):
            unusable = prepare_split(split, "data/slurp", f"manifests/{split}")
            sizes = json.loads(Path(f"manifests/{split}/split.json").read_text())["sizes"]
            print(f"Prepared {split}: {sizes}, with {len(unusable)} unusable rows")


if __name__ == "__main__":
    with plain_errors():
        typer.run(main)
