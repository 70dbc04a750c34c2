"""Contexts."""

from contextlib import AbstractContextManager
from ctypes import POINTER, byref, c_int, c_void_p
from typing import NamedTuple

from mpi4py import MPI

from ._constants import ArgumentError, Topic
from ._device import Device
from ._library import Resource, call, on_fault, read_options
from ._structs import CFeature, members


class Feature(NamedTuple):
    """An option, transport, instruction set or device."""

    name: str
    help: str | None
    values: str | None  # of an option: what it accepts
    reason: str | None  # why this cannot run here
    selected: bool


class Context(Resource):
    """Seam on a communicator, which it duplicates. Creation and closing are collective.

    `options` is a string of key=value items. Plans stay usable after their context is closed.
    """

    _kind = "ctx"

    def __init__(self, comm: MPI.Comm = MPI.COMM_WORLD, options: str | None = None) -> None:
        if not isinstance(comm, MPI.Comm):
            raise ArgumentError(f"comm must be an mpi4py communicator, not {comm!r}")
        running = MPI.Is_initialized() and not MPI.Is_finalized()
        handle = c_int(comm.py2f() if running else 0)
        with on_fault(lambda: call("python_ctx_create", handle, None, None)):
            text = read_options(options)
        self._open("python_ctx_create", handle, text)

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
