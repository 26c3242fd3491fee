"""How near a WavLM training step comes to the CPU's matrix rate, and where the rest goes.

OMP_NUM_THREADS=1 python benchmarks/step_profile.py
"""

import time
import timeit
from collections import Counter
from collections.abc import Callable

import torch
import transformers

from slurpfood.encoders.precision import has_bf16
from slurpfood.encoders.wav2vec2 import Wav2Vec2Backbone
from slurpfood.models.pooling import MeanPooling, normalised

LENGTHS = torch.tensor([60, 80, 100, 115, 130, 140, 160, 185, 220, 290])  # frames, as in SLURP
PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm"}
PRODUCTS |= {"aten::mkldnn_linear", "aten::mkldnn_linear_backward"}
IN_BF16 = has_bf16(torch.device("cpu"))


def least_seconds(work: Callable[[], object], times: int) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=times))


def main() -> None:
    model = transformers.WavLMModel(transformers.WavLMConfig(layerdrop=0))
    backbone = Wav2Vec2Backbone.from_model(model, normalise=False).train()
    weights = [weight for weight in backbone.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, lr=1e-5, fused=True)
    features = torch.randn(len(LENGTHS), int(LENGTHS.max()), model.config.conv_dim[-1])

    def step() -> None:
        with torch.autocast("cpu", enabled=IN_BF16):
            frames = normalised(backbone(features, LENGTHS), LENGTHS)
            loss = MeanPooling()(frames, LENGTHS).square().mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        optimizer.zero_grad()

    square = torch.randn(2048, 2048, dtype=torch.bfloat16 if IN_BF16 else torch.float32)
    peak = 2 * len(square) ** 3 / least_seconds(lambda: square @ square, 20)
    # Each weight meets each frame in a multiplication and an addition, once forward and twice back.
    needed = 6 * sum(weight.numel() for weight in weights) * int(LENGTHS.sum())
    reached = needed / least_seconds(step, 5)
    print(f"A step reaches {reached / peak:.0%} of the core's {peak / 1e9:.0f} GFLOP/s")

    with torch.profiler.profile() as profile:
        step()
    spent: Counter[str] = Counter()
    for event in profile.key_averages():
        name = "matrix products" if event.key in PRODUCTS else event.key.removeprefix("aten::")
        spent[name] += event.self_cpu_time_total
    print(", ".join(f"{name} {own / spent.total():.0%}" for name, own in spent.most_common(6)))


if __name__ == "__main__":
    main()
