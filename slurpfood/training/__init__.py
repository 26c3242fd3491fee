"""The mechanics of a training run, which every recipe shares."""
