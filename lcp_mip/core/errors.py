"""The two ways a run can fail."""


class InputError(ValueError):
    """The input or the options are at fault; the message says where, and what to do."""


class InternalError(RuntimeError):
    """A solver's answer failed its check. This is a bug, and never reported as a result."""
