"""A name that runs' saved YAML files use."""

from slurpfood.features.text_sources import meaning_sources

__all__ = ["meaning_sources"]
