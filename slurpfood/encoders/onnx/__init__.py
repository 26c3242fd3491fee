"""Our backbones as ONNX graphs in 8 bits, which run without torch.

They are written out layer by layer. Torch's own exporter cannot follow the packed layers,
whose shapes are worked out in Python.
"""

from slurpfood.encoders.onnx.checking import to_onnx

__all__ = ["to_onnx"]
