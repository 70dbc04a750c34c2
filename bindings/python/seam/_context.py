"""Contexts."""

import math
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from ctypes import POINTER, byref, c_char, c_int, c_void_p
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from ._constants import ALLGATHER, ALLREDUCE, REDUCE_SCATTER, AnyOp, ArgumentError, Op, Topic
from ._core import Request
from ._device import Device
from ._library import call, on_fault, read_integer, read_options
from ._lifetime import Resource, SharedContext, replace_unused
from ._plan import Fields
from ._structs import CFeature, members

_OPS = (Op, MPI.Op)


class Feature(NamedTuple):
    """An option, transport, instruction set or device."""

    name: str
    help: str | None
    values: str | None  # of an option: what it accepts
    reason: str | None  # why this cannot run here
    selected: bool


class Context(Resource):
    """Seam on a communicator, which it duplicates. Creation and `close` are collective.

    `options` is a string of key=value items. Plans stay usable after their context is closed.
    A collective takes a contiguous array, or a list of them to go in one round.
    """

    _kind = "ctx"

    def __init__(self, comm: MPI.Comm = MPI.COMM_WORLD, options: str | None = None) -> None:
        if not isinstance(comm, MPI.Comm):
            raise ArgumentError(f"comm must be an mpi4py communicator, not {comm!r}")
        handle = c_void_p(MPI._addressof(comm))
        with on_fault(lambda: call("python_ctx_create", handle, None, None)):
            text = read_options(options)
        made = c_void_p()
        call("python_ctx_create", handle, text, byref(made))
        shared = SharedContext(made.value or 0, comm)
        self._adopt(shared, shared._pointer)
        self._entries, self._windows = comm.size, shared.windows
        shared.reports = any(f.selected for f in self.features(Topic.OPTIONS) if f.name == "report")
        replace_unused(comm, shared)

    def allreduce(
        self,
        inputs: Fields,
        outputs: Fields | AnyOp | None = None,
        op: AnyOp = Op.SUM,
        *,
        stream: int | None = None,
    ) -> None:
        """Every rank gets the fold of all ranks' inputs; in place without `outputs`.

        `op` may then take their place, as in `allreduce(x, Op.MAX)`.
        """
        if isinstance(outputs, _OPS):
            op, outputs = outputs, None
        outputs = inputs if outputs is None else outputs
        self._exchange(ALLREDUCE, False, op, False, stream, inputs, outputs)

    def allreduce_begin(
        self,
        inputs: Fields,
        outputs: Fields | AnyOp | None = None,
        op: AnyOp = Op.SUM,
        *,
        stream: int | None = None,
    ) -> Request:
        if isinstance(outputs, _OPS):
            op, outputs = outputs, None
        outputs = inputs if outputs is None else outputs
        return self._exchange(ALLREDUCE, True, op, False, stream, inputs, outputs)

    def allgather(self, inputs: Fields, outputs: Fields, *, stream: int | None = None) -> None:
        """An output has a block for each rank, which gets that rank's input."""
        self._exchange(ALLGATHER, False, Op.REPLACE, False, stream, inputs, outputs)

    def allgather_begin(
        self, inputs: Fields, outputs: Fields, *, stream: int | None = None
    ) -> Request:
        return self._exchange(ALLGATHER, True, Op.REPLACE, False, stream, inputs, outputs)

    def reduce_scatter(
        self, inputs: Fields, outputs: Fields, op: AnyOp = Op.SUM, *, stream: int | None = None
    ) -> None:
        """An input has a block for each rank, which gets the fold of those blocks."""
        self._exchange(REDUCE_SCATTER, False, op, False, stream, inputs, outputs)

    def reduce_scatter_begin(
        self, inputs: Fields, outputs: Fields, op: AnyOp = Op.SUM, *, stream: int | None = None
    ) -> Request:
        return self._exchange(REDUCE_SCATTER, True, op, False, stream, inputs, outputs)

    def window(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
        """Collective. An uninitialised array that a node's ranks map, so collectives need no copy.

        Once no rank refers to it, the next `window` or `close` frees it.
        """
        with self._held() as ctx:
            self._context.free_windows()
            memory = c_void_p()
            with on_fault(lambda: call("window_allocate", ctx, -1, byref(memory))):
                kind, axes = np.dtype(dtype), np.broadcast_shapes(shape)
                nbytes = read_integer(math.prod(axes) * kind.itemsize, "the size")
                if kind.hasobject:
                    raise TypeError("a window cannot hold Python objects")
            call("window_allocate", ctx, max(nbytes, 1), byref(memory))
        block = (c_char * nbytes).from_address(memory.value or 0)
        self._windows.append((memory, weakref.ref(block)))
        return np.ndarray(axes, kind, memoryview(block))

    def release(self) -> None:
        """Ends the context on this rank, and waits for nobody.

        Once no rank uses it, its plans or its windows, the communicator's next context frees it.
        """
        if not self.closed:
            with self._held():
                self._context.released = self
                self._context.users.discard(self._pointer)
                self._pointer = 0

    def _leave_context(self, raising: bool) -> None:
        self._context.closed = True
        super()._leave_context(raising)

    def close(self) -> None:
        """Collective. Its memory returns now, or else after its last plan and window."""
        self.__exit__(None)

    def check(self) -> None:
        """Raises the failure that ended the context's collectives, if there was one."""
        self._call("status")

    def features(self, topic: Topic) -> list[Feature]:
        """What `seam info` lists."""
        count, first = c_int(), POINTER(CFeature)()
        self._call("features", c_int(topic), byref(count), byref(first))
        return [Feature(*members(f, Feature._fields)) for f in first[: count.value]]

    def device(self) -> Device:
        """The device that the options name."""
        return Device(self)

    def set_stream(self, stream: int | None) -> None:
        """Sets the stream of calls that name none. None brings back the first."""
        self._call("set_stream", c_void_p(stream))


def held_context(ctx: Context) -> AbstractContextManager[c_void_p]:
    if not isinstance(ctx, Context):
        raise ArgumentError(f"ctx must be a seam.Context, not {ctx!r}")
    return ctx._held()
