"""Scores without training: of a saved model on new data, or of predictions made elsewhere."""
