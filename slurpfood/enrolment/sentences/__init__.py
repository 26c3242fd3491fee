"""A recogniser from typed sentences: Whisper, searched along the graph of hassil templates."""
