"""Tables and one HTML page from the result files of many runs. Never loads a model."""
