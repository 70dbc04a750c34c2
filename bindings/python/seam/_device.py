"""Memory and kernels on any device, for programs that have no library of their own for it."""

from collections.abc import Sequence
from ctypes import byref, c_void_p
from typing import Any

from numpy.typing import NDArray

from ._constants import ArgumentError
from ._library import call, on_fault, read_integer
from ._lifetime import Resource
from ._structs import CCall, CDeviceInfo, CKernel, members

BLOCK_THREADS = 256


class Device:
    """A context's device. Memory and streams are handles, as ints. Only windows are collective."""

    kind: str
    name: str
    stream: int | None  # the context's
    has_f64: bool

    def __init__(self, ctx: Resource) -> None:
        self._ctx, info = ctx, CDeviceInfo()
        ctx._call("device", byref(info))
        self.kind, self.name = members(info, ("kind", "name"))
        self.stream, self.has_f64 = info.stream, info.has_f64

    def _call(self, name: str, *arguments: object) -> None:
        with self._ctx._held() as ctx:
            call(f"device_{name}", ctx, *arguments)

    def allocate(self, nbytes: int) -> int:
        """Memory to `free` before the context is closed."""
        memory = c_void_p()
        self._call("allocate", read_integer(nbytes, "nbytes"), byref(memory))
        return memory.value or 0

    def free(self, memory: int) -> None:
        self._call("free", byref(c_void_p(memory)))

    def window_allocate(self, nbytes: int) -> int:
        """Collective. Memory that a node's ranks map, so that collectives need no copy."""
        memory = c_void_p()
        with on_fault(lambda: self._call("window_allocate", -1, byref(memory))):
            nbytes = read_integer(nbytes, "nbytes")
        self._call("window_allocate", nbytes, byref(memory))
        return memory.value or 0

    def window_free(self, memory: int) -> None:
        """Collective. The context frees the windows that are left."""
        self._call("window_free", byref(c_void_p(memory)))

    def _copy(
        self, name: str, memory: int, array: NDArray[Any], offset: int, stream: int | None
    ) -> None:
        if not array.flags.c_contiguous or array.dtype.hasobject:
            raise ArgumentError("the array is not contiguous, or holds Python objects")
        at, settings = read_integer(offset, "offset"), CCall(stream=stream)
        self._call(name, c_void_p(memory), at, array, array.nbytes, byref(settings))

    def write(
        self, memory: int, array: NDArray[Any], offset: int = 0, *, stream: int | None = None
    ) -> None:
        """Copies the array to `offset` bytes into the memory, and waits for the stream."""
        self._copy("write", memory, array, offset, stream)

    def read(
        self, memory: int, array: NDArray[Any], offset: int = 0, *, stream: int | None = None
    ) -> None:
        """The reverse of `write`."""
        if not array.flags.writeable:
            raise ArgumentError("the array is read-only")
        self._copy("read", memory, array, offset, stream)

    def synchronize(self, *, stream: int | None = None) -> None:
        self._call("synchronize", byref(CCall(stream=stream)))

    def launch(
        self,
        source: str,
        blocks: int,
        memory: Sequence[int],
        numbers: Sequence[int] = (),
        *,
        stream: int | None = None,
    ) -> None:
        """Queues a kernel in Seam's dialect, in blocks of BLOCK_THREADS."""
        if len(memory) > 4 or len(numbers) > 16:
            raise ArgumentError("a kernel takes at most 4 memories and 16 numbers")
        kernel = CKernel(source.encode(), read_integer(blocks, "blocks"), (*memory,), (*numbers,))
        self._call("launch", byref(kernel), byref(CCall(stream=stream)))
