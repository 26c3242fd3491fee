"""What a frozen front end returns, cached under a digest of the audio, code and weights."""
