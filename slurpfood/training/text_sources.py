"""Kept so that the hyperparams.yaml of a run by 0.1.0, which names this path, still loads."""

from slurpfood.features.text_sources import meaning_sources

__all__ = ["meaning_sources"]
