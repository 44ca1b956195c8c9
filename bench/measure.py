"""Times a job and its peers the same way."""

import contextlib
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from socket import AF_UNIX, MSG_DONTWAIT
from socket import socket as Socket
from typing import Any

import msgpack
import numpy as np

import gcompute
from gcompute.arrays import as_plain

from .case import Action, Job

BUDGET_S = 1.5
FEWEST_RUNS, MOST_RUNS = 3, 25
FLUSH_FLOATS = 2**28  # reading these empties a GPU's cache, and leaves no dirty lines in it


def median_us(timed: Callable[[], float]) -> float:
    timed()
    times: list[float] = []
    end = time.monotonic() + BUDGET_S
    while len(times) < FEWEST_RUNS or (len(times) < MOST_RUNS and time.monotonic() < end):
        times.append(timed())
    return statistics.median(times)


def show(us: float) -> str:
    return f"{us:.4g} us" if us < 10_000 else f"{us / 1e3:.4g} ms"


def wall_us(action: Action) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e6


class Bench:
    def __init__(self, client: gcompute.Client, socket: Path, device: dict[str, Any]) -> None:
        self.socket, self.kind = socket, device["kind"]
        self.client, self.device, self.on_gpu = client, device["id"], device["kind"] == "gpu"
        self._bare, self._replies = Socket(AF_UNIX), msgpack.Unpacker()
        self._bare.connect(str(socket))
        if self.on_gpu:
            client.put("flush", np.zeros(FLUSH_FLOATS, np.float32), device=self.device)

    def stage(self, job: Job) -> dict[str, Any]:
        args = job.args | {"device": self.device, "into": {name: name for name in job.keep}}
        names: dict[int, Any] = {}  # so that a set can be searched in itself
        for name, value in job.args.items():
            if isinstance(value, np.ndarray) and job.from_region:
                args[name] = self.client.empty(value.shape, value.dtype)
                args[name][...] = value
            elif isinstance(value, np.ndarray | gcompute.Bricks):
                if id(value) not in names:
                    names[id(value)] = self.client.put(f"in.{name}", value, device=self.device)
                args[name] = names[id(value)]
        if "inputs" in args:
            put = partial(self.client.put, device=self.device)
            args["inputs"] = {name: put(f"in.{name}", a) for name, a in args["inputs"].items()}
        return args

    def clear(self) -> None:
        for array in self.client.list():
            if array.name != "flush":
                self.client.drop(array)

    def time_job(self, job: Job, args: dict[str, Any]) -> tuple[float, gcompute.Result]:
        results: list[gcompute.Result] = []
        message = (
            msgpack.packb([0, 1, job.method, [args]], default=as_plain)
            if job.clock == "bare"
            else b""
        )

        def timed() -> float:
            results.clear()
            put_us = wall_us(lambda: self.stage(job)) if job.is_first else 0
            if self.on_gpu:
                self.client.reduce("flush", ["sum"])
            if self.on_gpu and job.clock == "bare":
                return wall_us(partial(self._exchange, message))
            wall = wall_us(lambda: results.append(self.client.call(job.method, **args)))
            by_device = self.on_gpu and job.clock != "wall"
            return (
                float(results[0].timing[job.clock])
                if by_device
                else wall + put_us * (not self.on_gpu)
            )

        took_us = median_us(timed) / job.per
        return took_us, results[0] if results else self.client.call(job.method, **args)

    def _exchange(self, message: bytes) -> None:
        self._bare.sendall(message)
        while not (reply := next(self._replies, None)):
            with contextlib.suppress(BlockingIOError):  # it spins, as the C library does
                self._replies.feed(self._bare.recv(1 << 16, MSG_DONTWAIT))
        assert not reply[2], reply[2]

    def check(self, job: Job, result: gcompute.Result) -> None:
        def output(name: str) -> Any:
            value = name[1:] if name.startswith("@") else result[name]
            return self.client.get(value) if isinstance(value, str | gcompute.Resident) else value

        job.check(output)

    def time_peer(self, job: Job, action: Action) -> float:
        if not self.on_gpu:
            return median_us(lambda: wall_us(action)) / job.per
        import torch

        flush = torch.zeros(FLUSH_FLOATS, device="cuda")
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

        def timed() -> float:
            flush.sum()  # which also keeps the GPU busy while Python queues the peer's kernels
            start.record()
            action()
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) * 1e3

        return median_us(timed) / job.per
