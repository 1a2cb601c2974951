"""Has the kernel stop a child when this process dies."""

import fcntl
import os
import signal
from weakref import WeakSet


class Lifeline:
    """A pipe that carries nothing. The child inherits one end, and gets SIGTERM when the other is closed.

    A parent-death signal would come as soon as the thread that started the child has ended.
    """

    def __init__(self) -> None:
        theirs, ours = os.pipe()
        self.theirs, self._ours = os.fdopen(theirs, "rb", 0), os.fdopen(ours, "wb", 0)
        lifelines.add(self)

    def tie(self, pid: int) -> None:
        fcntl.fcntl(self.theirs, fcntl.F_SETOWN, pid)
        fcntl.fcntl(self.theirs, fcntl.F_SETSIG, signal.SIGTERM)
        fcntl.fcntl(self.theirs, fcntl.F_SETFL, os.O_ASYNC)
        self.theirs.close()

    def close(self) -> None:
        self.theirs.close()
        self._ours.close()


def close_all() -> None:
    for lifeline in list(lifelines):
        lifeline.close()


lifelines: WeakSet[Lifeline] = WeakSet()
# A forked copy of this process would keep the children alive.
os.register_at_fork(after_in_child=close_all)
