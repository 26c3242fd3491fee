"""PyAV, or None in an exported model that does without it, as it is 110 MB."""

try:
    import av
except ModuleNotFoundError:
    av = None  # type: ignore[assignment]

__all__ = ["av"]
