"""Corpora, manifests, splits and their audit. Nothing here imports torch."""
