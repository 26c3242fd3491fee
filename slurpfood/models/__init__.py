"""The intent model and its parts, and the folder in which any model is kept."""
