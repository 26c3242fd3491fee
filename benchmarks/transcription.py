"""The meaning encoder's recogniser beside transformers' own beam search, on the same dev clips.

python benchmarks/transcription.py DATA_FOLDER [--clips 16] [--recogniser openai/whisper-small]
"""

import argparse
import time
from collections.abc import Callable

import torch
from torchaudio.functional import edit_distance
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from slurpfood.audio import SAMPLE_RATE, load_audio
from slurpfood.encoders.hub import model_folder
from slurpfood.encoders.meaning.backbone import FEWEST_BEAMS
from slurpfood.encoders.meaning.transcriber import NBest, Transcriber
from slurpfood_prep.prepare import build_split
from slurpfood_prep.text import as_spoken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder")
    parser.add_argument("--clips", type=int, default=16)
    parser.add_argument("--recogniser", default="openai/whisper-small")
    options = parser.parse_args()
    rows = build_split("mic", options.data_folder)[0]["dev"].sample(options.clips, random_state=0)
    clips = [torch.from_numpy(load_audio(path)) for path in rows["wav"]]
    said = [as_spoken(transcript).split() for transcript in rows["transcript"]]

    ours = Transcriber.from_source(options.recogniser, "en", FEWEST_BEAMS)
    folder, dtype = model_folder(options.recogniser), ours.working_model().dtype
    stock = WhisperForConditionalGeneration.from_pretrained(folder, dtype=dtype)
    processor = WhisperProcessor.from_pretrained(folder)

    def stock_text(clip: torch.Tensor) -> str:
        mel = processor(clip.numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        tokens = stock.generate(mel.to(dtype), language="en", num_beams=FEWEST_BEAMS)
        return processor.decode(tokens[0], skip_special_tokens=True)

    def measure(name: str, transcribe: Callable[[], list[str]]) -> list[str]:
        start = time.process_time()
        texts = transcribe()
        seconds = (time.process_time() - start) / len(clips)
        errors = sum(map(edit_distance, said, [as_spoken(text).split() for text in texts]))
        print(f"{name}: {seconds:.2f} CPU s a clip, {errors} errors in {sum(map(len, said))} words")
        return texts

    def best(n_bests: list[NBest]) -> list[str]:
        return [n_best[0].text for n_best in n_bests]

    print(f"{len(clips)} clips of {sum(map(len, clips)) / len(clips) / SAMPLE_RATE:.1f} s, {dtype}")
    together = measure("ours, together", lambda: best(ours.transcribe(clips)))
    alone = measure(
        "ours, one by one", lambda: best([ours.transcribe([clip])[0] for clip in clips])
    )
    measure("transformers, one by one", lambda: [stock_text(clip) for clip in clips])
    print(f"{sum(map(str.__eq__, together, alone))} texts are the same together and alone")


if __name__ == "__main__":
    with torch.no_grad():
        main()
