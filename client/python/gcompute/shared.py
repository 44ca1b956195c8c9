"""The memory that one connection shares with the daemon.

Large inputs and outputs pass through staging regions, which are reused, since making and pinning
one is slow. The caller never sees those, and they end with the connection, as a job that was cut
off may go on writing. A region that the caller does see is never reused, as a forked child may
still have it.

Descriptors do not pass through a forwarded socket. There the daemon has a copy of each region, and
arrays travel to and from that in pieces.
"""

import contextlib
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import cuda
from .cuda import GpuRegion
from .dlpack import Foreign
from .errors import InvalidError, TooLargeError, UnsupportedError
from .region import Region
from .wire import Call, Wire

PIECE_BYTES = 4 << 20
PIECES_IN_FLIGHT = 4
GPU_GRANULE_BYTES = 2 << 20
MOST_IDLE = 8
MOST_IDLE_ON_GPUS = 2
MOST_ATTACHED = 128  # half of the daemon's limit for a connection

AnyRegion = Region | GpuRegion
Gpu = tuple[int, str]  # its ordinal here, and its id in the daemon


class _Attachment:
    def __init__(self, region: AnyRegion, user: Call, fd: int) -> None:
        self.region: Callable[[], AnyRegion | None] = weakref.ref(region)
        self.user = weakref.ref(user)  # the last request to use it
        self.attach = Call(fd)
        self.attach.borrowed.append(region)
        self.staging: AnyRegion | None = None  # keeps it for reuse
        self.loan: weakref.ref[Any] | None = None
        self._detach: Call | None = None

    @property
    def number(self) -> int | None:
        outcome = self.attach.outcome
        return outcome["region"] if isinstance(outcome, dict) else None

    @property
    def is_idle(self) -> bool:
        return self.staging is not None and (self.loan is None or self.loan() is None)

    @property
    def is_needed(self) -> bool:
        user = self.user()
        return user is not None and user.outcome is None and not user.cancelled

    def detach(self) -> Call | None:
        """The daemon waits with it until the requests that use the region have ended."""
        self.staging, self.region = None, lambda: None
        wire = self.attach.wire() if self.attach.wire else None
        if wire and self.number is not None and not self._detach:
            self._detach = wire.post(Call(), "detach", {"region": self.number})
        return self._detach


class SharedMemory:
    """For one thread at a time. `user` is the request that is being put together."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._attachments: list[_Attachment] = []  # least recently used first
        self._detaching: list[Call] = []
        self.is_forwarded = False  # as far as is known
        self._gpus: dict[int, str] | None = None

    def gpus(self) -> dict[int, str]:
        """The daemon's id for each ordinal whose memory it has been seen to import."""
        if self._gpus is None:
            ids = {d["uuid"]: d["id"] for d in self._wire.ask(Call(), "devices", {})["devices"]}
            found = {}
            for ordinal, uuid in enumerate(cuda.uuids() if any(ids) else ()):
                with contextlib.suppress(KeyError, InvalidError, UnsupportedError):
                    self.allocate(1, (ordinal, ids[uuid]))
                    found[ordinal] = ids[uuid]
            self._gpus = found
        return self._gpus

    def borrow(self, size: int, user: Call, gpu: Gpu | None = None) -> Any:
        """At least `size` bytes of staging, which are reused once they and all views are gone."""
        for attachment in reversed(self._attachments):
            if (
                attachment.is_idle
                and (region := attachment.staging)
                and region.device == (gpu[1] if gpu else None)
                and size <= region.size <= 2 * size + (GPU_GRANULE_BYTES if gpu else 0)
            ):
                break
        else:
            region = GpuRegion(size, *gpu) if gpu else Region(size)
            attachment = self._attach(region, user)
            region.map(user.deadline)
            region.close_descriptor()
        memory = region.loan()
        attachment.loan = weakref.ref(memory)
        attachment.user = weakref.ref(user)
        attachment.staging = region
        return memory

    def allocate(self, size: int, gpu: Gpu | None = None) -> AnyRegion:
        """A new region, which the daemon lets go of as soon as this process does."""
        region = GpuRegion(size, *gpu) if gpu else Region(size)
        self._attach_until_gone(region, Call())
        region.map()
        return region

    def place(
        self, array: NDArray[Any] | Foreign, user: Call, others: Iterable[AnyRegion]
    ) -> dict[str, int] | None:
        """The region and offset of a contiguous array, if it lies in an attached region or in one
        of `others`. The array is then kept until the request has its reply."""
        address = array.address if isinstance(array, Foreign) else array.ctypes.data
        for attachment in reversed(self._attachments):
            region = attachment.region()
            if region and region.holds(address) and attachment.number is not None:
                break
        else:
            if not (region := next((each for each in others if each.holds(address)), None)):
                return None
            attachment = self._attach_until_gone(region, user)
        self._attachments = sorted(self._attachments, key=lambda each: each is attachment)
        attachment.user = weakref.ref(user)
        user.borrowed.append(array)
        return {"region": attachment.attach.result()["region"], "offset": address - region.address}

    def upload(self, array: NDArray[Any], place: dict[str, int], user: Call) -> None:
        """Brings the daemon's copy of a placed array up to date."""
        for _ in self._in_pieces("write", array, place, user):
            pass

    def download(self, array: NDArray[Any], place: dict[str, int], user: Call) -> None:
        """The other way. Any thread may call it."""
        for piece, reply in self._in_pieces("read", array, place, user):
            piece[:] = reply["data"]

    def _in_pieces(
        self, method: str, array: NDArray[Any], place: dict[str, int], user: Call
    ) -> Iterator[tuple[memoryview, dict[str, Any]]]:
        whole = array.ravel("A").view(np.uint8).data
        under_way: deque[tuple[memoryview, Call]] = deque()
        for at in range(0, len(whole) + (PIECES_IN_FLIGHT - 1) * PIECE_BYTES, PIECE_BYTES):
            if piece := whole[at : at + PIECE_BYTES]:
                args = {"region": place["region"], "offset": place["offset"] + at}
                what: dict[str, Any] = (
                    {"data": piece} if method == "write" else {"size": len(piece)}
                )
                under_way.append((piece, self._wire.post(Call(), method, args | what)))
            if len(under_way) == PIECES_IN_FLIGHT or (under_way and not piece):
                piece, call = under_way.popleft()
                self._wire.wait(call, user.deadline)
                yield piece, call.result()

    def tidy(self) -> None:
        """Detaches what is past the limits, or was left by a request that was interrupted."""
        if not self._attachments:
            return
        self._detaching = [call for call in self._detaching if call.outcome is None]
        idle = [each for each in self._attachments if each.is_idle]
        gone = [each for each in self._attachments if not each.region() or not each.attach.wire]
        gone += [each for each in idle if each.staging and each.staging.device][:-MOST_IDLE_ON_GPUS]
        self._detach({*gone, *idle[:-MOST_IDLE], *self._attachments[:-MOST_ATTACHED]})

    def release(self) -> None:
        """Frees the staging memory of a closed connection. Any thread may call it."""
        for attachment in list(self._attachments):
            attachment.staging = None

    def _attach_until_gone(self, region: AnyRegion, user: Call) -> _Attachment:
        attachment = self._attach(region, user)
        weakref.finalize(region, _detach_if_there, weakref.ref(attachment))
        return attachment

    def _attach(self, region: AnyRegion, user: Call) -> _Attachment:
        try:
            return self._try_attach(region, user)
        except TooLargeError:  # perhaps for the room that this connection's other regions take
            self._detach([each for each in self._attachments if not each.is_needed])
            if not self._detaching:
                raise
        for call in self._detaching:
            self._wire.wait(call, user.deadline)
        return self._try_attach(region, user)

    def _try_attach(self, region: AnyRegion, user: Call) -> _Attachment:
        self.is_forwarded |= region.fd < 0
        attachment = _Attachment(region, user, -1 if self.is_forwarded else region.fd)
        self._attachments.append(attachment)  # first, so that tidy() finds it after an interrupt
        try:
            is_sized = self.is_forwarded or region.device
            args = {"size": region.size, "device": region.device} if is_sized else {}
            self._wire.ask(attachment.attach, "attach", args, user.deadline)
        except InvalidError:
            if self.is_forwarded or region.device:
                raise
            self._attachments.remove(attachment)
            self.is_forwarded = True
            return self._try_attach(region, user)
        return attachment

    def _detach(self, attachments: Iterable[_Attachment]) -> None:
        for attachment in attachments:
            if attachment.attach.outcome is None and attachment.attach.wire:
                continue  # its number is not known yet
            if call := attachment.detach():
                self._detaching.append(call)
            self._attachments.remove(attachment)


def _detach_if_there(attachment: "weakref.ref[_Attachment]") -> None:
    if found := attachment():
        found.detach()
