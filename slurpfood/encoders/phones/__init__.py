"""The `phones` encoder: a phone recogniser, then a CNN-LSTM."""

from slurpfood.encoders.phones.backbone import PhoneBackbone

__all__ = ["PhoneBackbone"]
