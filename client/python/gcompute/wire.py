"""MessagePack-RPC over one connection."""

import array
import itertools
import os
import select
import socket
from collections.abc import Callable
from typing import Any

import msgpack

from .arrays import as_plain
from .discovery import last_words, open_socket
from .errors import Error, UnreachableError, error_for

REQUEST, RESPONSE, NOTIFICATION = range(3)
# The daemon hangs up after it refuses a message for its size, which it does with these codes.
PARTING_CODES = ("too_large", "busy")

Progress = Callable[[int, int], None]


class Call:
    """A request that has been sent. `outcome` is its result or its error, once either has come."""

    def __init__(self, number: int, on_progress: Progress | None) -> None:
        self.id = number
        self.on_progress = on_progress
        self.outcome: dict[str, Any] | Error | None = None
        self.borrowed: list[object] = []  # memory that the daemon may use until it replies


class Wire:
    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._socket, self._log = open_socket(path)
        self._unpacker = msgpack.Unpacker()
        self._ids = itertools.count(1)
        self._waiting: dict[int, Call] = {}
        self._pid = os.getpid()
        self._in_doubt = False
        self._hang_up = "the daemon hung up"

    def usable(self) -> bool:
        """False once it is closed, the daemon has gone, or this is a forked child."""
        if self._socket.fileno() < 0 or self._pid != os.getpid():
            return False
        if self._in_doubt:
            self._in_doubt = False
            self.wait(self.send("hello", {}))
        elif not self._waiting and self._poll(select.POLLIN, 0):
            self.receive()
        return self._socket.fileno() >= 0

    def close(self, reason: str = "the connection was closed") -> None:
        self._socket.close()
        while self._waiting:
            self._settle(self._waiting.popitem()[1], UnreachableError(reason))

    def send(
        self, method: str, args: dict[str, Any], fd: int = -1, on_progress: Progress | None = None
    ) -> Call:
        call = Call(next(self._ids), on_progress)
        data = memoryview(msgpack.packb([REQUEST, call.id, method, [args]], default=as_plain))
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [fd]))] if fd >= 0 else []
        self._waiting[call.id] = call
        try:
            while data and call.outcome is None:
                try:
                    flags = socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL
                    data, rights = data[self._socket.sendmsg([data], rights, flags) :], []
                except BlockingIOError:
                    # The daemon stops reading from a client that leaves its replies unread.
                    if self._poll(select.POLLIN | select.POLLOUT, None) & select.POLLIN:
                        self.receive()
                except ConnectionError:
                    self.wait(call)
                except OSError as error:
                    self.close(f"cannot send to the daemon: {error}")
        finally:
            if data:  # nothing can follow half a message
                self.close()
        return call

    def wait(self, call: Call) -> None:
        while call.outcome is None:
            self.receive()

    def ask(self, method: str, args: dict[str, Any], fd: int = -1) -> dict[str, Any]:
        call = self.send(method, args, fd)
        self.wait(call)
        if isinstance(call.outcome, dict):
            return call.outcome
        raise call.outcome or UnreachableError()

    def receive(self) -> None:
        """Waits for some bytes, and settles the calls that they answer."""
        try:
            data = self._socket.recv(1 << 17)
        except OSError:
            data = b""
        if not data:
            self.close(f"{self._hang_up}. {last_words(self._log) if self._log else ''}".strip())
            return
        self._unpacker.feed(data)
        reports = []
        for message in self._unpacker:
            if message[0] == RESPONSE and (call := self._waiting.pop(message[1], None)):
                self._settle(call, error_for(*message[2]) if message[2] else message[3])
                self._in_doubt |= bool(message[2]) and message[2][0] in PARTING_CODES
            elif message[:2] == [RESPONSE, 0]:  # why it hangs up, when no request is to blame
                self._hang_up = f"the daemon hung up: {message[2][1]}"
            elif message[:2] == [NOTIFICATION, "progress"]:
                reports.append((self._waiting.get(message[2][0]["id"]), message[2][0]))
        for call, report in reports:  # last, so that a callback that raises loses no reply
            if call and call.on_progress:
                call.on_progress(report["done"], report["total"])

    def _poll(self, events: int, timeout_ms: int | None) -> int:
        poller = select.poll()
        poller.register(self._socket, events)
        return sum(ready for _, ready in poller.poll(timeout_ms))

    @staticmethod
    def _settle(call: Call, outcome: dict[str, Any] | Error) -> None:
        call.outcome = outcome
        call.borrowed.clear()
