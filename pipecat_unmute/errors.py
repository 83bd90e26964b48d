"""The errors that an app can get. Each message names the cause."""


class SpecError(ValueError):
    """A spec that cannot work. The message names the task and the fix."""


class InvalidValue(ValueError):
    """A value that does not fit. The message names the field and the reason."""


class SnapshotError(ValueError):
    """A snapshot that is damaged, of an unknown version, or made for another agent."""
