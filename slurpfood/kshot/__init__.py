"""Intent recognition from a few recordings of a few speakers."""
