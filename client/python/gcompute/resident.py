"""Keeps a copy of a searched array in the daemon for as long as the array lives in this process,
so that what one search prepares serves the next. The array must not change."""

import os
import threading
import uuid
import weakref
from typing import Any

from numpy.typing import NDArray

from .arrays import Result
from .client import Client
from .errors import NotFoundError, TooLargeError, UnreachableError
from .wire import Call, Wire

LEAST_BYTES = 1 << 16  # a smaller array is as quickly sent and prepared again


class _Copy:
    """A temporary array, which ends with the connection of whichever thread put it."""

    def __init__(self) -> None:
        self.name: str | None = None
        self.fits = True
        self._wire: weakref.ref[Wire] | None = None
        self._lock = threading.Lock()

    def replace(
        self, lost: str | None, client: Client, array: NDArray[Any], device: str | None
    ) -> None:
        with self._lock:
            if self.name != lost or not self.fits:  # another thread was first
                return
            self.drop()
            name = f"search.{uuid.uuid4().hex}"
            try:
                client.put(name, array, temporary=True, device=device)
                self.name, self._wire = name, weakref.ref(client._wire)
            except TooLargeError:  # so it is streamed
                self.fits = False

    def drop(self) -> None:
        """It never waits, as a finalizer must not."""
        if self.name and self._wire and (wire := self._wire()):
            wire.post(Call(), "drop", {"name": self.name})
        self.name = None


_copies: dict[tuple[int, str, str | None], _Copy] = {}
os.register_at_fork(after_in_child=_copies.clear)


def _forget(key: tuple[int, str, str | None]) -> None:
    if copy := _copies.pop(key, None):
        copy.drop()


def search(client: Client, method: str, /, **args: Any) -> Result:
    """A job that searches `points`. It is sent again if it meets a restart of the daemon."""
    try:
        return _search(client, method, args)
    except (NotFoundError, UnreachableError):
        return _search(client, method, args)


def _search(client: Client, method: str, args: dict[str, Any]) -> Result:
    points, device = args["points"], args.get("device")
    if points.nbytes < LEAST_BYTES:
        return client.call(method, **args)
    key = (id(points), str(client._path), device)
    if (copy := _copies.setdefault(key, new := _Copy())) is new:
        weakref.finalize(points, _forget, key)

    def by_name(name: str | None) -> Result:
        named = {key: name for key, value in args.items() if value is points and name}
        return client.call(method, **args | named)

    if name := copy.name:
        try:
            return by_name(name)
        except NotFoundError:
            pass
    copy.replace(name, client, points, device)
    return by_name(copy.name)
