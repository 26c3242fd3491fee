"""Experiments: YAML layers merged and checked, without importing torch."""
