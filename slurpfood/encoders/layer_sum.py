"""`layer: weighted`: a learnt sum of all layers, as in SUPERB."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Adam moves a weight by about `lr` a step, too little for a small corpus to choose its layers.
LOGIT_GAIN = 10


class LayerSum(nn.Module):
    """A weighted mean of hidden states: the first layer's input, and each layer's output.

    States lie side by side, as `[..., states * width]`. Each is normalised frame by frame first,
    as their scales can differ a hundredfold.
    """

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(layers + 1))

    @property
    def shares(self) -> Tensor:
        """How much each state counts, from the bottom. They add up to 1."""
        return (LOGIT_GAIN * self.logits).softmax(0)

    def normalised(self, states: Tensor) -> Tensor:
        apart = states.unflatten(-1, (len(self.logits), -1))
        return F.layer_norm(apart.float(), apart.shape[-1:]).flatten(-2)

    def for_cache(self, states: Tensor) -> Tensor:
        """Normalised states fit float16, which halves the cache. Their gradients do not."""
        states = self.normalised(states)
        return states if states.requires_grad else states.half()

    def forward(self, normalised: Tensor) -> Tensor:
        states = normalised.chunk(len(self.logits), dim=-1)
        total = torch.zeros_like(states[0], dtype=torch.float32)
        for share, state in zip(self.shares, states, strict=True):
            total.addcmul_(state.float(), share)
        return total
