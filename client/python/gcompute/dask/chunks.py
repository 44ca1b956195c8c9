"""Chunks of rows that stay on their daemons from one pass to the next, as temporary arrays."""

import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any

import dask

from ..arrays import Result
from ..client import Client, connect
from ..errors import CancelledError, NotFoundError
from .worker import in_one_layer, run_on, starts


class Store:
    """One process's connection for one set of chunks, which end when it closes.

    A worker outlives the program that gave it tasks, so its usual connection would keep the chunks
    of a killed program for ever. A store is instead a value that the program has persisted: Dask
    releases it when the program goes, and that closes the connection.
    """

    def __init__(self, key: str) -> None:
        self._key = key
        self._prefix = f"dask.{uuid.uuid4().hex}."  # its own, as workers may share a daemon
        self._client: Client | None = None
        self._closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _store, (self._key,)

    def run(self, method: str, first_row: int, points: Any, **args: Any) -> Result:
        """A job on a chunk, which is sent only if the daemon lacks it."""
        name = f"{self._prefix}{first_row}"
        try:
            return self._run(method, points=name, **args)
        except NotFoundError:  # its first use, or it has moved to another worker
            self._run("put", name=name, array=points, temporary=True)
            return self._run(method, points=name, **args)

    def close(self) -> None:
        self._closed = True
        if self._client:
            self._client.close()

    def _run(self, method: str, /, **args: Any) -> Result:
        try:
            return run_on(self._connected, method, **args)
        finally:
            if self._closed:  # meanwhile, so the call may have connected again
                self.close()

    def _connected(self) -> Client:
        with _lock:
            if self._closed:
                raise CancelledError("the computation that this task belongs to has ended")
            if not self._client:
                self._client = connect()
                weakref.finalize(self, self._client.close)
            return self._client


_lock = threading.Lock()
_stores: weakref.WeakValueDictionary[str, Store] = weakref.WeakValueDictionary()


def _store(key: str, beside: object = None) -> Store:
    """This process's. Dask runs it on the worker that holds `beside`."""
    with _lock:
        return _stores.setdefault(key, Store(key))


def _close_store(key: str) -> None:
    if store := _stores.get(key):
        store.close()


class Chunks:
    """The rows of a persisted array, with their weights."""

    def __init__(self, rows: Any, weights: Any) -> None:
        self._key = uuid.uuid4().hex
        points = rows.to_delayed().ravel()
        stores = dask.persist(
            *in_one_layer(dask.delayed(_store)(self._key, chunk) for chunk in points)
        )
        weights = [None] * len(points) if weights is None else weights.to_delayed()
        self._chunks = list(zip(stores, starts(rows.chunks[0]), points, weights, strict=True))

    def compute(self, task: Callable[..., Any], *args: Any) -> list[Any]:
        """task(store, first row, points, weights, *args) of each chunk."""
        tasks = in_one_layer(dask.delayed(task)(*chunk, *args) for chunk in self._chunks)
        return list(dask.compute(*tasks))

    def close(self) -> None:
        """At once, since a traceback can keep the stores from being released."""
        _close_store(self._key)
        cluster: Any = getattr(dask.base.get_scheduler(), "__self__", None)
        if hasattr(cluster, "run"):
            cluster.run(_close_store, self._key, on_error="ignore")
