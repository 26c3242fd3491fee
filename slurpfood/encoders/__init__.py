"""Backbones: each is a frozen front end and the trained encoder that follows it."""
