"""A name that runs' saved YAML files use."""

from slurpfood.features.sources import audio_sources

__all__ = ["audio_sources"]
