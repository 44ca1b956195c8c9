"""Calls by method name: arrays go inline or by shared memory, and replies come back as futures."""

import math
import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .arrays import (
    Bricks,
    Resident,
    Result,
    as_numbers,
    as_plain,
    from_description,
    is_description,
    order_of,
)
from .errors import Error, InvalidError, TooLargeError
from .shared import SharedMemory
from .wire import Call, Progress, Wire

SHARED_FROM_BYTES = 1 << 18
UNKNOWN: dict[str, Any] = {"arguments": [], "outputs": []}


class Future:
    """A request under way."""

    def __init__(
        self, wire: Wire, lock: threading.RLock, call: Call, outputs: dict[str, NDArray[Any]]
    ) -> None:
        self._wire, self._lock, self._call, self._outputs = wire, lock, call, outputs

    def result(self) -> Result:
        """Waits for the reply. Ctrl-C cancels the request."""
        with self._lock:
            try:
                self._wire.wait(self._call)
            except KeyboardInterrupt:
                self.cancel()
                raise
        if isinstance(self._call.outcome, Error):
            raise self._call.outcome
        return Result(
            {
                key: from_description(value, self._outputs.get(key))
                if is_description(value)
                else value
                for key, value in (self._call.outcome or {}).items()
            }
        )

    def cancel(self) -> None:
        """Asks the daemon to stop. Unless it is too late, result() then raises CancelledError."""
        with self._lock:
            if self._call.outcome is None:
                self._wire.send("cancel", {"id": self._call.id})


class Session:
    """One connection, made again whenever it is found broken. Threads take turns on it."""

    def __init__(self, socket: str | os.PathLike[str] | None = None) -> None:
        self._path = socket
        self._lock = threading.RLock()
        self._shared = SharedMemory()
        self._wire = Wire(socket)
        self._methods = {m["name"]: m for m in self._wire.ask("describe", {})["methods"]}

    def close(self) -> None:
        with self._lock:
            self._wire.close()
            self._shared.forget_connection()

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """An array in shared memory: it is not copied on its way to a job, and can take `into`."""
        with self._lock:
            return self._shared.empty((shape,) if isinstance(shape, int) else shape, dtype)

    def submit(self, method: str, /, **args: Any) -> Future:
        """Sends a request without waiting for it. An argument of None is left out."""
        return self._submit(method, args, size_outputs=False)

    def call(self, method: str, /, **args: Any) -> Result:
        try:
            return self._submit(method, args, size_outputs=False).result()
        except TooLargeError:  # perhaps only for a message, which shared memory mends
            if not self._methods.get(method, UNKNOWN)["outputs"]:
                raise
        return self._submit(method, args, size_outputs=True).result()

    def _submit(self, method: str, given: dict[str, Any], size_outputs: bool) -> Future:
        with self._lock:
            if not self._wire.usable():
                self.close()
                self._wire = Wire(self._path)
            known = self._methods.get(method, UNKNOWN)
            arrays = _array_names(known)
            borrowed: list[object] = []
            args = self._encode_all(method, given, borrowed)
            on_progress: Progress | None = None
            if callable(args.get("progress")):
                on_progress, args["progress"] = args["progress"], True

            into = args.pop("into", None) or {}
            if not isinstance(into, Mapping):
                raise InvalidError('into says where each output goes, as in {"output": "name"}')
            into = dict(into)
            # Asking for the shapes costs a round trip, which only large inputs make negligible.
            large = borrowed and not any(isinstance(args.get(name), str) for name in arrays)
            if known["outputs"] and (size_outputs or large) and not args.get("dry_run"):
                self._share_large_outputs(method, args, into)
            if into:
                args["into"] = {name: self._destination(name, to) for name, to in into.items()}
            outputs = {name: to for name, to in into.items() if isinstance(to, np.ndarray)}
            if outputs and given.get("into"):
                self._check_outputs(method, args, outputs)

            call = self._wire.send(method, args, on_progress=on_progress)
            if call.outcome is None:
                call.borrowed += [*borrowed, *outputs.values()]
            return Future(self._wire, self._lock, call, outputs)

    def _encode_all(
        self, method: str, given: dict[str, Any], borrowed: list[object]
    ) -> dict[str, Any]:
        arrays = _array_names(self._methods.get(method, UNKNOWN))
        args = {
            name: self._encode(name, value, borrowed) if name in arrays else value
            for name, value in given.items()
            if value is not None
        }
        if isinstance(args.get("args"), dict):  # those of the job that compare or tune runs
            args["args"] = self._encode_all(str(args.get("method")), args["args"], borrowed)
        return args

    def _encode(self, name: str, value: Any, borrowed: list[object]) -> Any:
        if isinstance(value, str | Resident):
            return as_plain(value)
        array = as_numbers(value.data if isinstance(value, Bricks) else value, name)
        dtype, order = array.dtype.newbyteorder("="), order_of(array)
        place = self._shared.place(self._wire, array) if order else None
        if not place and array.nbytes >= SHARED_FROM_BYTES:
            copy = self._shared.empty(array.shape, dtype, "F" if order == "F" else "C")
            copy[...] = array
            array, place = copy, self._shared.place(self._wire, copy)
        encoded = {"dtype": dtype.name, "shape": array.shape, "order": order or "C"}
        if isinstance(value, Bricks):
            encoded["grid"] = value.grid
        if place:
            borrowed.append(array)
            return encoded | place
        data = array.astype(dtype, copy=False).tobytes("F" if order == "F" else "C")
        return encoded | {"data": data}

    def _destination(self, name: str, to: Any) -> Any:
        if not isinstance(to, np.ndarray):
            return to
        if order_of(to) == "C" and (place := self._shared.place(self._wire, to)):
            return place
        raise InvalidError(f"into: {name} must be a name, or a contiguous array from empty()")

    def _shapes(self, method: str, args: dict[str, Any]) -> dict[str, dict[str, Any]]:
        reply = self._wire.ask(method, args | {"dry_run": True, "into": None})
        return {name: value for name, value in reply.items() if is_description(value)}

    def _share_large_outputs(self, method: str, args: dict[str, Any], into: dict[str, Any]) -> None:
        for name, output in self._shapes(method, args).items():
            size = math.prod(output["shape"]) * np.dtype(output["dtype"]).itemsize
            if name not in into and size >= SHARED_FROM_BYTES:
                into[name] = self._shared.empty(output["shape"], output["dtype"])

    def _check_outputs(
        self, method: str, args: dict[str, Any], outputs: dict[str, NDArray[Any]]
    ) -> None:
        for name, output in self._shapes(method, args).items():
            to = outputs.get(name)
            if to is not None and (to.dtype, list(to.shape)) != (output["dtype"], output["shape"]):
                raise InvalidError(
                    f"into: {name} is {output['dtype']} {output['shape']}, "
                    f"but the array given is {to.dtype} {list(to.shape)}"
                )


def _array_names(described: dict[str, Any]) -> set[str]:
    return {field["name"] for field in described["arguments"] if field["type"] == "array"}
