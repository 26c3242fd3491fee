"""What a model listens to: a score for each word of a test clip, and what the scores add up to."""
