"""hutch's own errors."""

from collections.abc import Mapping
from typing import Any

MISSING = ("session_expired", "session_unknown", "file_missing", "process_unknown", "checkpoint_unknown")


class HutchError(Exception):
    """hutch refused a call or failed to carry it out. `reason` is a fixed word, as in a Result."""

    def __init__(self, message: str, reason: str = "internal", session_id: str | None = None, id: Any = None) -> None:
        super().__init__(message)
        self.reason, self.session_id, self.id = reason, session_id, id


class InvalidJobError(HutchError):
    """The call cannot work as it is written."""


class NotFoundError(InvalidJobError):
    """The sandbox has expired or never existed, or the file, process or checkpoint does not."""


class SandboxError(HutchError):
    """The host or hutch itself failed."""


def error_in(result: Mapping[str, Any]) -> HutchError | None:
    kind: type[HutchError]
    if result["status"] == "sandbox_error":
        kind = SandboxError
    elif result["status"] != "invalid_job":
        return None
    elif result["reason"] in MISSING:
        kind = NotFoundError
    else:
        kind = InvalidJobError
    return kind(result["message"], result["reason"], result.get("session_id"), result.get("id"))
