"""Transformer layers on packed frames, which WavLM, wav2vec2, HuBERT and Whisper run on."""
