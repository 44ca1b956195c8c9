"""What `submit` gives: a future for concurrent.futures and for asyncio."""

import concurrent.futures
import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Generator
from typing import Any

from .arrays import Result
from .deadline import Deadline, WaitedEnoughError
from .errors import CancelledError
from .pending import Pending


class Future(concurrent.futures.Future[Result]):
    """Any thread may wait for it or cancel it, and a coroutine may await it. Callbacks run in the
    thread that finds it done, which is the client's own unless another is waiting."""

    def __init__(self, pending: Pending) -> None:
        super().__init__()
        self._pending = pending
        self._has_outcome = threading.Lock()  # taken once, by the thread that sets it
        self._in_loops: dict[Callable[[Any], object], Any] = {}
        pending.wire.finish_later(pending.call, self._finish)

    def result(self, timeout: float | None = None) -> Result:
        """Ctrl-C cancels the request. After `timeout` seconds it raises TimeoutError, and the
        request goes on."""
        pending, is_late = self._pending, False
        try:
            deadline = None if timeout is None else Deadline.of_wait(timeout)
            if deadline and not pending.wire.is_finishing:
                pending.wait(deadline)
                while pending.has_more_to_fetch() and not self.done():  # the client's thread does
                    concurrent.futures.wait([self], deadline.check() / 1000)
            return pending.result(deadline)
        except WaitedEnoughError:
            is_late = True
            raise concurrent.futures.TimeoutError(f"no result within {timeout} s") from None
        finally:
            if pending.call.outcome is not None and not pending.wire.inherited and not is_late:
                self._finish()

    def add_done_callback(self, fn: Callable[[Any], object]) -> None:
        """asyncio.wait takes any future for its own, so its callback has to run in its loop."""
        if getattr(fn, "__module__", None) != "asyncio.tasks":
            return super().add_done_callback(fn)
        self._in_loops[fn] = sys.modules["asyncio"].get_running_loop()
        if self.done():
            self._wake_loops()

    def remove_done_callback(self, fn: Callable[[Any], object]) -> int:
        """For asyncio.wait."""
        return int(self._in_loops.pop(fn, None) is not None)

    def _wake_loops(self) -> None:
        for fn in list(self._in_loops):
            with contextlib.suppress(KeyError, RuntimeError):  # it is removed, or its loop closed
                self._in_loops.pop(fn).call_soon_threadsafe(fn, self)

    def cancel(self) -> bool:
        """Asks the daemon to stop, and returns False if the reply has come already. As with a task
        of asyncio it may still be too late, and cancelled() tells once it is done."""
        was_under_way = self._pending.call.outcome is None
        self._pending.call.cancel()
        return was_under_way or isinstance(self._pending.call.outcome, CancelledError)

    def __await__(self) -> Generator[Any, None, Result]:
        import asyncio  # which is slow to import, and is loaded if this runs

        loop, call = asyncio.get_running_loop(), self._pending.call
        if report := call.on_progress:

            def in_the_loop(done: int, total: int) -> None:
                with contextlib.suppress(RuntimeError):  # it has closed
                    loop.call_soon_threadsafe(report, done, total)

            self._pending.wire.report_from_finisher(call, in_the_loop)
        return asyncio.wrap_future(self).__await__()

    def _finish(self) -> None:
        conclude: Callable[[], None]
        try:
            conclude = functools.partial(self.set_result, self._pending.collect())
        except CancelledError:
            conclude = self._set_cancelled
        except Exception as error:
            conclude = functools.partial(self.set_exception, error.with_traceback(None))
        if self._has_outcome.acquire(blocking=False):
            conclude()
            self._wake_loops()

    def _set_cancelled(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()
