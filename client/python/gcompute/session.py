"""Calls by method name: arrays go inline or by shared memory, and replies come back as futures."""

import contextlib
import functools
import math
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import cuda, dlpack
from .arrays import Bricks, Resident, Result, as_plain, is_description, order_of
from .cuda import GpuArray, GpuRegion
from .deadline import copy_within, deadline_of
from .errors import InvalidError, TooLargeError, UnsupportedError
from .future import Future
from .inputs import as_numbers
from .pending import Pending
from .private import PrivateMemory
from .shared import AnyRegion, SharedMemory
from .wire import Call, Wire

SHARED_FROM_BYTES = 1 << 18
SPILLED_BYTES = 1 << 20
MOST_INLINE_BYTES = 60 << 20  # a little under what the daemon puts in a reply
UNKNOWN: dict[str, Any] = {"arguments": [], "outputs": []}


class Session:
    """One connection, made again when it is found closed or broken, and in a forked child.
    Threads take turns to send on it, and wait side by side."""

    def __init__(self, socket: str | os.PathLike[str] | None = None) -> None:
        self._path = socket
        self._lock = threading.RLock()  # held to put a request together, never to wait for a job
        self._handed_out: list[weakref.ref[AnyRegion]] = []  # by empty(); they outlast a connection
        self._abandoned: list[Call] = []
        self._downloading: list[weakref.ref[Pending]] = []  # into the caller's arrays
        self._had_large_outputs: set[str] = set()  # methods, in their last call on resident arrays
        self._wire = Wire(socket)
        self._shared = SharedMemory(self._wire)
        self._private = PrivateMemory()
        _sessions.add(self)
        self._methods = {m["name"]: m for m in self._wire.ask(Call(), "describe", {})["methods"]}
        self._arrays = {name: _array_names(method) for name, method in self._methods.items()}

    def close(self) -> None:
        """Cancels the requests under way, and ends the temporary arrays. It does not wait."""
        shared = self._shared
        self._wire.close()
        shared.release()
        self._private = PrivateMemory()

    def empty(
        self, shape: int | Sequence[int], dtype: DTypeLike = np.float64, device: str | None = None
    ) -> Any:
        """An array in shared memory: it is not copied on its way to a job, and can take `into`.
        With a `device`, "gpu" or an id, it is a GpuArray."""
        sizes = [operator.index(size) for size in np.atleast_1d(shape)]
        if min(sizes, default=0) < 0 or np.dtype(dtype).hasobject:
            raise InvalidError(f"there is no shared array of {np.dtype(dtype)} {sizes}")
        with self._lock:
            self._connect()
            gpus = self._shared.gpus().items() if device not in (None, "cpu") else ()
            gpu = next((each for each in gpus if device in ("gpu", each[1])), None)
            if device not in (None, "cpu") and not gpu:
                raise UnsupportedError(
                    f"the daemon cannot share the memory of '{device}' with this process; "
                    "that takes an NVIDIA GPU that both see"
                )
            region = self._shared.allocate(max(_size_bytes(sizes, dtype), 1), gpu)
            self._handed_out = [weakref.ref(each) for each in (*self._regions(), region)]
        if isinstance(region, GpuRegion):
            return GpuArray(region, tuple(sizes), np.dtype(dtype))
        return _view(region.loan(), sizes, dtype)

    def submit(self, method: str, /, **args: Any) -> Future:
        """Sends a request without waiting for it. An argument of None is left out."""
        call = Call()
        try:
            return Future(self._submit(call, method, args, size_outputs=False))
        except BaseException:
            call.cancel()
            raise

    def call(self, method: str, /, **args: Any) -> Result:
        # Only the daemon knows how large the outputs of a job on resident arrays are. Asking it
        # first takes long beside such a job, or one on arrays that are on a GPU.
        spills = method != "get" and (
            self._has_resident(method, args) or self._computes_on_gpu_arrays(method, args)
        )
        try:
            if spills:
                return self._call_on_resident(method, args | {"spill": True})
            return self._call(method, args, size_outputs=False)
        except TooLargeError:
            if not self._is_too_large_for_a_message(method, args):
                raise
        return self._call(method, args, size_outputs=True)

    def _call_on_resident(self, method: str, args: dict[str, Any]) -> Result:
        """After large outputs, asking for the next call's shapes is quicker than a spill."""
        result = None
        if method in self._had_large_outputs:
            with contextlib.suppress(InvalidError):  # an input may have grown since it was asked
                result = self._call(method, args, size_outputs=True)
        result = result or self._call(method, args, size_outputs=False)
        if any(isinstance(v, np.ndarray) and v.nbytes > SPILLED_BYTES for v in result.values()):
            self._had_large_outputs.add(method)
        else:
            self._had_large_outputs.discard(method)
        return result

    def _is_too_large_for_a_message(self, method: str, args: dict[str, Any]) -> bool:
        """Such a job was refused before it ran, and shared memory mends it."""
        if not self._methods.get(method, UNKNOWN)["outputs"] or args.get("dry_run"):
            return False
        planned = self._call(method, args | {"dry_run": True}, size_outputs=False)
        inline = (
            v for k, v in planned.items() if is_description(v) and k not in (args.get("into") or {})
        )
        return sum(_size_bytes(v["shape"], v["dtype"]) for v in inline) > MOST_INLINE_BYTES

    def _drop_unwanted(self) -> None:
        """What abandoned requests have spilled, once their replies have come."""
        for call in [call for call in self._abandoned if call.outcome is not None]:
            for value in call.outcome.values() if isinstance(call.outcome, dict) else ():
                if is_description(value) and value.get("spilled"):
                    self._wire.post(Call(), "drop", {"name": value["name"]})
            self._abandoned.remove(call)

    def _inputs(self, method: str, args: dict[str, Any]) -> tuple[Any, ...]:
        inputs = args["inputs"].values() if isinstance(args.get("inputs"), Mapping) else ()
        return (*inputs, *map(args.get, self._arrays.get(method, ())))

    def _has_resident(self, method: str, args: dict[str, Any]) -> bool:
        return any(isinstance(value, str | Resident) for value in self._inputs(method, args))

    def _computes_on_gpu_arrays(self, method: str, args: dict[str, Any]) -> bool:
        has_outputs = bool(self._methods.get(method, UNKNOWN)["outputs"])
        return has_outputs and any(map(dlpack.is_on_gpu, self._inputs(method, args)))

    def _take(self, name: str) -> Any:
        array = self._call("get", {"name": name}, size_outputs=True).array
        self.call("drop", name=name)
        return array

    def _connect(self) -> None:
        if not self._wire.usable():
            self._wire.close()
            wire = Wire(self._path)
            self._wire, self._shared = wire, SharedMemory(wire)
        self._shared.tidy()
        if self._abandoned:
            self._drop_unwanted()

    def _regions(self) -> Iterator[AnyRegion]:
        return (region for ref in self._handed_out if (region := ref()))

    def _call(self, method: str, args: dict[str, Any], size_outputs: bool) -> Result:
        call = Call()
        try:
            return self._submit(call, method, args, size_outputs).result()
        except BaseException:  # nobody is left to want the reply
            if call.wire:
                self._abandoned.append(call)
            call.cancel()
            raise

    def _submit(
        self, call: Call, method: str, given: dict[str, Any], size_outputs: bool
    ) -> Pending:
        call.deadline, call.is_dry_run = deadline_of(given), given.get("dry_run") is True
        call.device = given.get("device")
        try:
            for earlier in (each() for each in self._downloading):
                if earlier and not earlier.wire.inherited:
                    earlier.deliver_to(list(_arrays_in(given)), call.deadline)
            with self._lock:
                self._connect()
                wire = self._wire
                args, outputs, staged = self._prepare(call, method, given, size_outputs)
                if call.deadline and call.borrowed:
                    args["timeout_ms"] = call.deadline.check()
                downloads = self._downloads(call, args, outputs | staged)
                wire.post(call, method, args)
                pending = Pending(wire, call, outputs, staged, self._private, self._take, downloads)
                if downloads and outputs:
                    live = (each for each in self._downloading if each())
                    self._downloading = [*live, weakref.ref(pending)]
            wire.flush(call)
            return pending
        except BaseException:
            call.cancel()
            raise

    def _downloads(
        self, call: Call, args: dict[str, Any], outputs: dict[str, NDArray[Any]]
    ) -> list[Callable[[], None]]:
        return [
            functools.partial(self._shared.download, array, args["into"][name], call)
            for name, array in outputs.items()
            if self._shared.is_forwarded and not call.is_dry_run
        ]

    def _prepare(
        self, call: Call, method: str, given: dict[str, Any], size_outputs: bool
    ) -> tuple[dict[str, Any], dict[str, NDArray[Any]], dict[str, NDArray[np.uint8]]]:
        """The arguments as they are sent, and the caller's and the staging memory for outputs."""
        known = self._methods.get(method, UNKNOWN)
        args = self._encode_all(call, method, given)
        if callable(args.get("progress")):
            call.on_progress, args["progress"] = args["progress"], True
        into = args.pop("into", None) or {}
        if not isinstance(into, Mapping):
            raise InvalidError('into says where each output goes, as in {"output": "name"}')

        # Asking for the shapes costs a round trip, which only large inputs make negligible.
        large = call.borrowed and not (args.get("spill") or self._has_resident(method, args))
        stages = known["outputs"] and (size_outputs or large) and not args.get("dry_run")
        places = {name: self._destination(call, name, to) for name, to in into.items()}
        outputs = {name: to for name, to in into.items() if _is_array(to)}
        staged = {}
        for name, output in (self._shapes(method, args) if stages or outputs else {}).items():
            size = _size_bytes(output["shape"], output["dtype"])
            if name in outputs and method == "radius" and name != "offsets":
                raise InvalidError(f"into: only the run finds the length of {name}; give a name")
            if name in outputs:
                _check_output(name, output, outputs[name])
            elif stages and name not in into and size >= SHARED_FROM_BYTES:
                staged[name] = self._shared.borrow(size, call)[:size]
                places[name] = self._shared.place(staged[name], call, ())
        return args | {"into": places} if places else args, outputs, staged

    def _encode_all(self, call: Call, method: str, given: dict[str, Any]) -> dict[str, Any]:
        arrays = self._arrays.get(method, ())
        args = {name: value for name, value in given.items() if value is not None}
        encoded: dict[int, Any] = {}  # so that the daemon sees a set that is searched in itself
        for name in [name for name in args if name in arrays]:
            if id(given[name]) not in encoded:
                encoded[id(given[name])] = self._encode(call, name, given[name])
            args[name] = encoded[id(given[name])]
        if isinstance(args.get("inputs"), Mapping):  # those of eval, where a number stays one
            args["inputs"] = {
                name: value
                if type(value) in (bool, int, float)
                else self._encode(call, name, value)
                for name, value in args["inputs"].items()
            }
        if isinstance(args.get("args"), dict):  # those of the job that compare or tune runs
            args["args"] = self._encode_all(call, str(args.get("method")), args["args"])
        return args

    def _encode(self, call: Call, name: str, value: Any) -> Any:
        if isinstance(value, str | Resident):
            return as_plain(value)
        if name == "exclude" and isinstance(value, set | frozenset):
            value = list(value)
        if isinstance(value, Bricks):
            return self._encode(call, name, value.data) | {"grid": value.grid}
        if not isinstance(value, np.ndarray) and (
            encoded := self._encode_on_gpu(call, name, value)
        ):
            return encoded
        array = as_numbers(value, name)
        dtype, order = array.dtype.newbyteorder("="), order_of(array)
        place = self._shared.place(array, call, self._regions()) if order else None
        if not place and array.nbytes >= SHARED_FROM_BYTES:
            copy = _view(self._shared.borrow(array.nbytes, call), array.shape, dtype, order)
            copy_within(call.deadline, copy, array)
            array, place = copy, self._shared.place(copy, call, ())
        if place and self._shared.is_forwarded and not call.is_dry_run:
            self._shared.upload(array, place, call)
        encoded = {"dtype": dtype.name, "shape": array.shape, "order": order or "C"}
        if place:
            return encoded | place
        data = array.astype(dtype, copy=False).tobytes("F" if order == "F" else "C")
        return encoded | {"data": data}

    def _encode_on_gpu(self, call: Call, name: str, value: Any) -> dict[str, Any] | None:
        """None for a value that is not on a GPU, or has to go by way of the host."""
        values = dlpack.describe(value, name) if dlpack.is_on_gpu(value) else None
        if not values or not values.nbytes or values.is_bfloat16 or values.dtype.kind not in "biuf":
            return None
        ordinal, order = cuda.ordinal_of(values), cuda.order_on_gpu(values)
        device = self._shared.gpus().get(ordinal)
        if not order or not device or call.device not in (None, "gpu", device):
            return None
        call.device = device
        if place := self._shared.place(values, call, self._regions()):
            cuda.await_writers(values)
        else:
            try:
                loan = self._shared.borrow(values.nbytes, call, (ordinal, device))
            except TooLargeError:
                return None
            copy = dlpack.Foreign(loan, loan.address, values.shape, values.dtype)
            cuda.copy(values, copy.address, values.address, values.nbytes)
            place = self._shared.place(copy, call, ())
        return {"dtype": values.dtype.name, "shape": values.shape, "order": order} | (place or {})

    def _destination(self, call: Call, name: str, to: Any) -> Any:
        if not _is_array(to):
            return to
        if isinstance(to, np.ndarray):
            place = order_of(to) == "C" and self._shared.place(to, call, self._regions())
        else:
            values = dlpack.describe(to, name)
            cuda.await_writers(values)
            is_whole = cuda.order_on_gpu(values) == "C" and not values.is_bfloat16
            place = is_whole and self._shared.place(values, call, self._regions())
        if place:
            return place
        raise InvalidError(f"into: {name} must be a name, or a contiguous array from empty()")

    def _shapes(self, method: str, args: dict[str, Any]) -> dict[str, dict[str, Any]]:
        reply = self._wire.ask(Call(), method, args | {"dry_run": True})
        return {name: value for name, value in reply.items() if is_description(value)}

    def _leave_to_parent(self) -> None:
        """A child that kept the socket open would keep its parent's jobs and arrays alive."""
        self._lock = threading.RLock()
        self.close()


def _array_names(described: dict[str, Any]) -> set[str]:
    return {field["name"] for field in described["arguments"] if field["type"] == "array"}


def _arrays_in(value: Any) -> Iterator[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Bricks):
        yield from _arrays_in(value.data)
    elif isinstance(value, Mapping):
        for member in value.values():
            yield from _arrays_in(member)


def _size_bytes(shape: Sequence[int], dtype: DTypeLike) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def _view(
    memory: NDArray[np.uint8], shape: Sequence[int], dtype: DTypeLike, order: str | None = None
) -> NDArray[Any]:
    values = memory[: _size_bytes(shape, dtype)].view(dtype)
    return values.reshape(shape, order="F" if order == "F" else "C")


def _is_array(destination: object) -> bool:
    return isinstance(destination, np.ndarray) or dlpack.is_on_gpu(destination)


def _check_output(name: str, output: dict[str, Any], given: Any) -> None:
    to = given if isinstance(given, np.ndarray) else dlpack.describe(given, name)
    if (to.dtype, list(to.shape)) != (output["dtype"], output["shape"]):
        raise InvalidError(
            f"into: {name} is {output['dtype']} {output['shape']}, "
            f"but the array given is {to.dtype} {list(to.shape)}"
        )


def _after_fork() -> None:
    for session in _sessions:
        session._leave_to_parent()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
