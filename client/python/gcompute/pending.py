"""A request under way, and the result that it becomes."""

import contextlib
import math
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Result, from_description, is_description
from .deadline import Deadline
from .errors import Error, UnreachableError
from .private import PrivateMemory
from .wire import FORKED, Call, Wire


class Pending:
    """Any thread may wait for it or cancel it."""

    def __init__(
        self,
        wire: Wire,
        call: Call,
        given: dict[str, NDArray[Any]],
        staged: dict[str, NDArray[np.uint8]],
        private: PrivateMemory,
        fetch: Callable[[str], Any],
        downloads: list[Callable[[], None]],
    ) -> None:
        """Outputs go to the caller's arrays in `given`, or through `staged` to `private`. `fetch`
        gets and drops one that was too large for the reply. Over a forwarded socket, `downloads`
        fill those arrays."""
        self.wire, self.call, self._given, self._staged = wire, call, given, staged
        self._private = weakref.ref(private)  # so that closing the client frees it
        self._fetch, self._downloads = fetch, downloads
        self._fetched: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._downloading = threading.Lock()
        self._result: Result | None = None

    def result(self, deadline: Deadline | None = None) -> Result:
        """Ctrl-C cancels the request."""
        if self._result is not None and not self.call.reports:
            return self._result
        self.wait(deadline)
        return self.collect()

    def wait(self, deadline: Deadline | None) -> None:
        if self.wire.inherited and self._staged:  # the parent will reuse that memory
            raise UnreachableError(FORKED)
        try:
            self.wire.wait_reporting(self.call, deadline)
        except KeyboardInterrupt:
            self.call.cancel()
            raise

    def has_more_to_fetch(self) -> bool:
        reply = self.call.outcome
        return isinstance(reply, dict) and (
            bool(self._downloads)
            or any(is_description(value) and value.get("spilled") for value in reply.values())
        )

    def collect(self) -> Result:
        """Once the reply has come."""
        with self._lock:
            if not isinstance(self.call.outcome, dict):
                self._staged.clear()
                self._downloads.clear()
            if self._result is None:
                members = self.call.result().items()
                self._download()
                self._result = Result({key: self._member(key, value) for key, value in members})
                self._staged.clear()
                self.call.outcome = {}  # its inline bytes have been copied
            return self._result

    def deliver_to(self, arrays: list[NDArray[Any]], deadline: Deadline | None) -> None:
        """If it has yet to download into any of those, waits until it has, or has failed."""
        given = self._given.values() if self._downloads else ()
        if any(np.may_share_memory(own, array) for own in given for array in arrays):
            self.wire.wait(self.call, deadline)
            if isinstance(self.call.outcome, dict):
                with contextlib.suppress(Error):  # which its own result will raise
                    self._download()

    def _download(self) -> None:
        with self._downloading:
            for download in self._downloads:
                download()
            self._downloads.clear()

    def _member(self, key: str, value: Any) -> Any:
        if not is_description(value):
            return value
        if value.get("spilled"):
            if key not in self._fetched:
                self._fetched[key] = self._fetch(value["name"])
            return self._fetched[key]
        if key not in self._staged:
            return from_description(
                value, self._given.get(key), getattr(self._fetch, "__self__", None)
            )
        output = np.frombuffer(self._staged[key], value["dtype"], math.prod(value["shape"]))
        private = self._private() or PrivateMemory()
        return from_description(value, private.copy(output.reshape(value["shape"])))
