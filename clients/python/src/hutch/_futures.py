"""Every call is a future underneath. It never counts as running, so it can be cancelled, which ends its job."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")


def settle(future: Future[T], produce: Callable[[], T]) -> None:
    """Give a future what `produce` returns or raises, unless it has been cancelled."""
    with suppress(InvalidStateError):
        try:
            value = produce()
        except Exception as error:  # noqa: BLE001 - It is raised to whoever waits.
            future.set_exception(error)
        else:
            future.set_result(value)


def on_cancel(future: Future[Any], action: Callable[[], object]) -> None:
    future.add_done_callback(lambda done: action() if done.cancelled() else None)


def then(first: Future[T], convert: Callable[[Future[T]], U]) -> Future[U]:
    second: Future[U] = Future()
    on_cancel(second, first.cancel)
    first.add_done_callback(lambda done: settle(second, lambda: convert(done)))
    return second


def chain(first: Future[T], proceed: Callable[[T], Future[U]]) -> Future[U]:
    """Start a second call with the value of the first. Cancelling ends whichever is under way."""
    last: Future[U] = Future()

    def follow(started: Future[Future[U]]) -> None:
        if started.cancelled() or started.exception():
            settle(last, lambda: started.result().result())
        else:
            on_cancel(last, started.result().cancel)
            started.result().add_done_callback(lambda done: settle(last, done.result))

    second = then(first, lambda done: proceed(done.result()))
    on_cancel(last, second.cancel)
    second.add_done_callback(follow)
    return last


def wait(future: Future[T]) -> T:
    try:
        return future.result()
    finally:
        future.cancel()  # It is still pending after Ctrl-C, or an exception from a signal handler.


async def wait_async(future: Future[T]) -> T:
    import asyncio  # Slow to import, and loaded already wherever this runs.

    return await asyncio.wrap_future(future)
