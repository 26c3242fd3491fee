"""What the recipes are made of, from audio to reports."""
