"""MessagePack-RPC over one connection, for any number of threads.

No thread owns the socket: whichever is waiting moves the bytes of all, and none waits while it
holds the lock. A signal handler, such as Ctrl-C's, can raise between any two calls in this file.
So each step either happens whole (see atomic.py) or is harmless to repeat.
"""

import _socket
import array
import contextlib
import itertools
import os
import select
import socket
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import msgpack

from . import atomic
from .arrays import as_plain
from .deadline import Deadline
from .discovery import last_words, open_socket
from .errors import CancelledError, Error, TimedOutError, UnreachableError, error_for

REQUEST, RESPONSE, NOTIFICATION = range(3)
# The daemon hangs up after it refuses a message for its size, which it does with these codes.
PARTING_CODES = ("too_large", "busy")
READ_BYTES = 1 << 17
SEND_FLAGS = int(socket.MSG_DONTWAIT | getattr(socket, "MSG_NOSIGNAL", 0))
MOST_REPORTS = 1024  # of progress, kept for a thread that is not waiting
FINISHER = -1  # in place of a thread's id
FORKED = "the request belongs to the process that this one was forked from"

Progress = Callable[[int, int], None]


class Call:
    """One request. `outcome` is its result or its error, once either has come."""

    def __init__(self, fd: int = -1) -> None:
        self.wire: weakref.ref[Wire] | None = None  # once it is posted
        self.id = 0
        self.fd = fd  # sent with the first byte
        self.message = b""  # until all of it is sent
        self.sent: list[int] = []  # the size of each piece so far
        self.outcome: dict[str, Any] | Error | None = None
        self.cancelled = self.is_dry_run = False
        self.device: str | None = None  # that it names, or that has some of its arrays
        self.deadline: Deadline | None = None
        self.borrowed: list[object] = []  # memory that the daemon may use until it replies
        self.on_progress: Progress | None = None
        self.progress_error: Exception | None = None  # that on_progress raised
        self.reports: deque[tuple[int, int]] = deque(maxlen=MOST_REPORTS)
        self.thread = threading.get_ident()  # where on_progress runs
        self.finish: Callable[[], None] | None = None  # see Wire.finish_later

    def cancel(self) -> None:
        """Withdraws the request, or asks the daemon to stop it. It never waits."""
        self.cancelled = True
        if self.wire and (wire := self.wire()):
            wire.cancel(self)
        else:
            self.borrowed.clear()

    def result(self) -> dict[str, Any]:
        if self.progress_error:
            raise self.progress_error
        if self.deadline and isinstance(self.outcome, TimedOutError):
            raise self.deadline.error()  # the daemon knows only the time that was left
        if isinstance(self.outcome, Error):  # a copy, or its traceback would live as long as this
            raise type(self.outcome)(*self.outcome.args)
        assert self.outcome is not None
        return self.outcome


class Wire:
    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._socket, self._log = open_socket(path)
        self._pid = os.getpid()
        self._lock = threading.RLock()  # finalizers and signal handlers may post, cancel or close
        self._ids = itertools.count(1)
        self._waiting: dict[int, Call] = {}
        self._reporting: dict[int, Call] = {}  # those of _waiting that have on_progress
        self._outbox: deque[Call] = deque()
        self._writing = False
        self._received: list[bytes] = []  # the last read until it is fed; empty bytes at the end
        self._unpacker = msgpack.Unpacker()
        self._inbox: deque[Any] = deque()
        self._wakeups: set[_socket.socket] = set()  # one end of a pair for each waiting thread
        self._unfinished: set[Call] = set()  # those with `finish`
        self._due: deque[Call] = deque()  # of those, the ones that have their outcome
        self._finisher: threading.Thread | None = None
        self._in_doubt = False
        self._hang_up = "the daemon hung up"
        self._closed_because: str | None = None

    @property
    def inherited(self) -> bool:
        """Whether this process is a forked child of the one that connected."""
        return self._pid != os.getpid()

    @property
    def is_finishing(self) -> bool:
        """Whether this thread is the one of finish_later."""
        return self._finisher is threading.current_thread()

    def usable(self) -> bool:
        """False once it is closed, the daemon has gone, or this is a forked child."""
        if self.inherited or self._closed_because:
            return False
        with self._lock:
            if not self._closed_because and self._poller(select.POLLIN).poll(0):
                self._read()
            self._dispatch()
        if self._in_doubt:
            self.wait(self.post(Call(), "hello", {}))
            self._in_doubt = False
        return not self._closed_because

    def close(self, reason: str = "the connection was closed") -> None:
        if self.inherited:
            self._lock, self._wakeups, reason = threading.RLock(), set(), FORKED
        with self._lock:
            self._wake_others()
            self._closed_because = self._closed_because or reason
            if not self.inherited:  # ends it even if a child has a copy of the descriptor
                with contextlib.suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()
            for call in list(self._waiting.values()):
                self._settle(call, UnreachableError(self._closed_because))

    def post(self, call: Call, method: str, args: dict[str, Any]) -> Call:
        """Queues a request, and sends what the socket takes at once."""
        call.wire, call.id = weakref.ref(self), next(self._ids)
        call.message = msgpack.packb([REQUEST, call.id, method, [args]], default=as_plain)
        if self.inherited:
            self.close()
        with self._lock:
            if self._closed_because:
                self._settle(call, UnreachableError(self._closed_because))
                return call
            self._waiting[call.id] = call
            if call.on_progress:
                self._reporting[call.id] = call
            self._outbox.append(call)
            self._write()
            if self._outbox:
                self._wake_others()
        return call

    def flush(self, call: Call) -> None:
        """Waits until all of a request is sent."""
        self._serve_until(lambda: not call.message or call.outcome is not None)

    def wait(self, call: Call, deadline: Deadline | None = None) -> None:
        self._serve_until(lambda: call.outcome is not None, deadline)

    def wait_reporting(self, call: Call, deadline: Deadline | None = None) -> None:
        """Waits, and meanwhile passes on the progress of this thread's requests."""
        call.thread = threading.get_ident()
        while call.outcome is None or call.reports:
            self._report_until(lambda: call.outcome is not None, call, deadline)

    def finish_later(self, call: Call, finish: Callable[[], None]) -> None:
        """Has a thread of this connection call `finish` once there is an outcome. The thread lasts
        while there are such requests."""
        with self._lock:
            call.finish = finish
            self._unfinished.add(call)
            if call.outcome is not None:
                self._due.append(call)
            self._wake_others()
            if not self._finisher:
                finisher = threading.Thread(target=self._finish_all, name="gcompute", daemon=True)
                finisher.start()
                self._finisher = finisher

    def report_from_finisher(self, call: Call, on_progress: Progress) -> None:
        with self._lock:
            self._wake_others()
            call.on_progress, call.thread = on_progress, FINISHER

    def ask(
        self, call: Call, method: str, args: dict[str, Any], deadline: Deadline | None = None
    ) -> dict[str, Any]:
        try:
            self.wait(self.post(call, method, args), deadline)
        except BaseException:
            call.cancel()
            raise
        return call.result()

    def cancel(self, call: Call) -> None:
        if self.inherited:
            return
        with self._lock:
            if call.outcome is not None:
                return
            if call.sent or self._writing:
                self.post(Call(), "cancel", {"id": call.id})
            else:
                self._wake_others()
                self._settle(call, CancelledError("the request was cancelled before it was sent"))

    def _report_until(
        self, done: Callable[[], bool], own: Call | None, deadline: Deadline | None
    ) -> None:
        """It also returns after it has passed on some progress."""
        thread = threading.get_ident() if own else FINISHER

        def with_news() -> list[Call]:
            calls = [own, *self._reporting.values()]
            return [c for c in calls if c and c.reports and (c is own or c.thread == thread)]

        self._serve_until(lambda: done() or bool(with_news()), deadline)
        for each in with_news():
            with self._lock:
                report = each.reports.popleft() if each.reports else None
            try:
                if report and each.on_progress:
                    each.on_progress(*report)
            except Exception as error:
                each.on_progress, each.progress_error = None, error
                each.cancel()
                if each is own:
                    raise

    def _finish_all(self) -> None:
        while True:
            with self._lock:
                if not self.is_finishing:  # its start was interrupted
                    return
                if not self._unfinished:
                    self._finisher = None
                    return
                call = self._due.popleft() if self._due else None
                self._unfinished.difference_update([call] if call else [])
            if not call:
                self._report_until(lambda: bool(self._due), None, None)
            elif finish := call.finish:
                call.finish = None
                finish()
            call = finish = None  # so that a result which is dropped is freed

    def _serve_until(self, done: Callable[[], bool], deadline: Deadline | None = None) -> None:
        if self.inherited:
            self.close()
        if done():
            return
        # These have no Python wrapper, so they own their descriptors from the start.
        woken, wakeup = _socket.socketpair()
        try:
            self._wakeups.add(wakeup)
            ready: dict[int, int] = {}
            while True:
                with self._lock:
                    if ready.pop(woken.fileno(), 0):
                        woken.recv(READ_BYTES)
                    if any(events & ~select.POLLOUT for events in ready.values()):
                        self._read(wakeup)
                    self._dispatch()
                    self._write()
                    if done():
                        return
                    # The daemon stops reading from a client that leaves its replies unread.
                    poller = self._poller(select.POLLIN | select.POLLOUT * bool(self._outbox))
                poller.register(woken, select.POLLIN)
                ready = dict(poller.poll(deadline.check() if deadline else None))
        finally:
            with self._lock:
                self._wakeups.discard(wakeup)
                wakeup.close()
                woken.close()

    def _poller(self, events: int) -> "select.poll":
        poller = select.poll()
        if (fd := self._socket.fileno()) >= 0:
            poller.register(fd, events)
        return poller

    def _wake_others(self, own: _socket.socket | None = None) -> None:
        """Comes before the change that they are to see, so that they finish an interrupted one."""
        for wakeup in list(self._wakeups):
            if wakeup is not own:
                with contextlib.suppress(BlockingIOError, ConnectionError):  # it is awake, or gone
                    wakeup.send(b"!", SEND_FLAGS)

    def _write(self) -> None:
        if self._writing:  # further up this thread's stack, and it will go on to the new request
            return
        try:
            self._writing = True
            while self._outbox:
                call = self._outbox[0]
                rest = memoryview(call.message)[sum(call.sent) :]
                if not rest or self._closed_because or (call.outcome is not None and not call.sent):
                    call.message = b""
                    self._outbox.popleft()
                    continue
                rights = []
                if call.fd >= 0 and not call.sent:
                    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [call.fd]))]
                atomic.record(call.sent, self._socket.sendmsg, [rest], rights, SEND_FLAGS)
        except (BlockingIOError, ConnectionError):
            pass  # after a hang-up the reason may still be there to read
        except OSError as error:
            if error.errno is None:  # a signal handler's, such as TimeoutError
                raise
            self.close(f"cannot send to the daemon: {error}")
        finally:
            self._writing = False

    def _read(self, own_wakeup: _socket.socket | None = None) -> None:
        self._wake_others(own_wakeup)
        self._dispatch()
        if self._closed_because:
            return
        try:
            atomic.record(self._received, self._socket.recv, READ_BYTES, socket.MSG_DONTWAIT)
        except BlockingIOError:  # another thread was first
            pass
        except OSError as error:
            if error.errno is None:  # a signal handler's, such as TimeoutError
                raise
            self._received.append(b"")

    def _dispatch(self) -> None:
        """Settles the calls that the bytes so far answer."""
        if self._received == [b""]:
            self.close(f"{self._hang_up}. {last_words(self._log) if self._log else ''}".strip())
            self._received.clear()
        elif self._received:
            atomic.pass_on(self._received, self._unpacker.feed)
        self._inbox.extend(self._unpacker)
        while self._inbox:
            message = self._inbox[0]
            if message[0] == RESPONSE and (call := self._waiting.get(message[1])):
                self._in_doubt |= bool(message[2]) and message[2][0] in PARTING_CODES
                self._settle(call, error_for(*message[2]) if message[2] else message[3])
            elif message[:2] == [RESPONSE, 0]:  # why it hangs up, when no request is to blame
                self._hang_up = f"the daemon hung up: {message[2][1]}"
            elif message[:2] == [NOTIFICATION, "progress"]:
                report = message[2][0]
                if call := self._reporting.get(report["id"]):
                    call.reports.append((report["done"], report["total"]))
            self._inbox.popleft()
        if self._closed_because and self._waiting:  # close() was interrupted
            self.close()

    def _settle(self, call: Call, outcome: dict[str, Any] | Error) -> None:
        if call.outcome is None:
            call.outcome = outcome
        call.borrowed.clear()
        if call.finish:
            self._due.append(call)
        self._reporting.pop(call.id, None)
        self._waiting.pop(call.id, None)
