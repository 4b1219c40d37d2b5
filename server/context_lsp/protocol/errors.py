"""The failures that a user may see. Anything else that is raised is a bug."""

from typing import Literal

Reason = Literal[
    "unknownSession",
    "unknownModel",
    "contextFull",
    "conflict",
    "summaryFailed",
    "stalePreview",
    "nothingToUndo",
    "readOnly",
    "unreadableFile",
    "tooLarge",
    "storage",
    "agentFailed",
]


class UserError(Exception):
    """Its text is fit to show as it is."""


class InvalidParamsError(UserError):
    """A value is missing or wrong. `field` is its path, such as `messages[2].role`."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class RequestFailedError(UserError):
    """A valid request that cannot be met. The message says what to do."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
