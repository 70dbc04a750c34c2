"""What gather-scatter plans and star forests share."""

from collections.abc import Sequence
from ctypes import byref
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ._field import Field
from ._library import CPlanInfo, Resource, library

# exchange_kind, in bindings/common/calls.h
GS, BCAST, REDUCE, FETCH_AND_OP, GATHER, SCATTER = range(6)


class _Buffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


Array: TypeAlias = np.ndarray[Any, Any] | Field | _Buffer | _DLPack | _CudaArray
Fields: TypeAlias = Array | Sequence[Array]


class PlanInfo(NamedTuple):
    entries: int  # or a forest's leaves
    plan_bytes: int  # without message buffers
    peers: list[int]
    sent: list[int]  # entries to each peer, untransposed or in a broadcast
    received: list[int]
    isa: str


class Plan(Resource):
    def info(self) -> PlanInfo:
        """The peers, the entries sent to each, and the plan's memory."""
        c = CPlanInfo()
        self._call("info", byref(c))
        peers, sent, received = (items[: c.npeers] for items in (c.peers, c.sent, c.received))
        return PlanInfo(c.entries, c.plan_bytes, peers, sent, received, c.isa.decode())

    @property
    def transport(self) -> str:
        """The transport named or chosen; equal on all ranks."""
        with self._held() as pointer:
            return str(getattr(library, f"seam_{self._kind}_transport")(pointer).decode())

    def check(self) -> None:
        """Raises the failure that ended the plan, if there was one."""
        self._call("status")
