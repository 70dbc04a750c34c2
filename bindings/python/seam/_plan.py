"""What gather-scatter plans and star forests share."""

from collections.abc import Sequence
from ctypes import byref, c_void_p
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ._constants import GS_TUNE, SF_TUNE, Op
from ._field import Field
from ._library import call, library
from ._lifetime import Resource, SharedContext
from ._structs import CPlanInfo, CTuning, members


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
    device_bytes: int


class Candidate(NamedTuple):
    transport: str
    options: str  # that force this candidate
    seconds: float  # for one call's messages on the slowest rank; NaN if it was not timed
    rounds: int
    usable: bool
    reason: str | None  # why it is unusable or was not timed


class Tuning(NamedTuple):
    candidates: list[Candidate]
    options: str  # that pin the choice
    split_transport: str | None  # if the chosen one serves blocking calls only
    skipped: str | None  # why nothing was timed
    reused: bool  # the times are those of an earlier, like plan
    seconds: float  # that this rank spent on the choice
    entry_bytes: int


class Plan(Resource):
    def _open(self, context: SharedContext, name: str, *arguments: object) -> None:
        made = c_void_p()
        call(name, *arguments, byref(made))
        self._adopt(context, made.value or 0)
        options = arguments[-1]
        self._may_report = context.reports or (isinstance(options, bytes) and b"report" in options)

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """A report cannot wait for the context's next call, as there may be none."""
        super().__exit__(kind, *exception)
        if self._may_report and self._context._pointer and not self._context.closed:
            self._context.print_reports(raising=kind is not None)

    def _end(self, how: str) -> None:
        with self._held() as pointer:
            self._context.users.discard(self._pointer)
            try:
                call(f"{self._kind}_{how}", byref(pointer))
            finally:
                self._forget()

    def release(self) -> None:
        """Ends the plan on this rank, and waits for nobody. Leaving a `with` block does this.

        Once all ranks have, its memory returns when the context next makes a plan, or is closed.
        """
        if not self.closed:
            self._end("release")

    def close(self) -> None:
        """Collective. Frees the plan now. Calls in flight are dropped, as by `release`."""
        if not self.closed:
            self._end("destroy")
            self._leave_context(raising=False)

    def info(self) -> PlanInfo:
        """The peers, the entries sent to each, and the plan's memory."""
        c = CPlanInfo()
        self._call("info", byref(c))
        peers, sent, received = (items[: c.npeers] for items in (c.peers, c.sent, c.received))
        return PlanInfo(
            c.entries, c.plan_bytes, peers, sent, received, c.isa.decode(), c.device_bytes
        )

    @property
    def transport(self) -> str:
        """The transport named or chosen; equal on all ranks."""
        with self._held() as pointer:
            return str(getattr(library, f"seam_{self._kind}_transport")(pointer).decode())

    def tune(self, fields: Fields) -> None:
        """Collective. Times the transports again, for calls on arrays like these."""
        kind = GS_TUNE if self._kind == "gs" else SF_TUNE
        self._exchange(kind, False, Op.REPLACE, False, None, fields)

    def tuning(self) -> Tuning:
        """The tuner's table."""
        c = CTuning()
        self._call("tuning", byref(c))
        table = [
            Candidate(*members(row, Candidate._fields)) for row in c.candidates[: c.ncandidates]
        ]
        return Tuning(table, *members(c, Tuning._fields[1:]))

    def check(self) -> None:
        """Raises the failure that ended the plan, if there was one."""
        self._call("status")
