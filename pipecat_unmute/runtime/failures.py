"""Reads the errors that a provider's SDK or the app raises."""


def describe(error: BaseException) -> str:
    """An error's kind and status. Its text may quote the caller, so that is left out."""
    status = status_of(error)
    return f"{type(error).__name__} ({status})" if status else type(error).__name__


def status_of(error: BaseException) -> int | None:
    """The HTTP status in an SDK's error."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def is_one_off(error: BaseException) -> bool:
    """Groq rejects one bad generation, which says nothing about the next."""
    return getattr(error, "code", None) == "tool_use_failed"
