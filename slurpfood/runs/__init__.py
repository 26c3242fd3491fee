"""A run's folder, identity and results."""
