"""The `meaning` encoder: a speech recogniser, then sentence encoders."""

from slurpfood.encoders.meaning.backbone import MeaningBackbone

__all__ = ["MeaningBackbone"]
