"""Kept so that the hyperparams.yaml of a run by 0.1.0, which names this path, still loads."""

from slurpfood.features.sources import audio_sources

__all__ = ["audio_sources"]
