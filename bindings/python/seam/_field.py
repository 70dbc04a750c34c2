"""Reads the arrays that the extension cannot: by dtype, by the CUDA array interface, by DLPack."""

import builtins
import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _dlpack
from ._constants import DEVICE, HOST, ArgumentError, Type

_MOST_AXES = 64
_MOST_ENTRY_BYTES = 1 << 30

_BY_NAME = {
    "float64": Type.F64,
    "float32": Type.F32,
    "float16": Type.F16,
    "bfloat16": Type.BF16,
    "float8_e4m3fn": Type.F8_E4M3,
    "float8_e5m2": Type.F8_E5M2,
    "complex64": Type.COMPLEX_F32,
    "complex128": Type.COMPLEX_F64,
    "int8": Type.I8,
    "int32": Type.I32,
    "int64": Type.I64,
    "uint8": Type.U8,
    "uint32": Type.U32,
    "uint64": Type.U64,
    "bool": Type.U8,
}

_PAIRS = {
    ("float64", "int32"): Type.F64_I32,
    ("float32", "int32"): Type.F32_I32,
    ("int16", "int32"): Type.I16_I32,
    ("int32", "int32"): Type.I32_I32,
    ("int64", "int32"): Type.I64_I32,
    ("int64", "int64"): Type.I64_I64,
}


class _Memory(NamedTuple):
    owner: object
    address: int
    dtype: np.dtype[Any] | str  # a name, where NumPy may not know the type
    itemsize: int
    shape: Sequence[int]
    strides: Sequence[int] | None  # in bytes
    read_only: bool
    space: int = HOST
    stream: int = 0
    offset: int = 0  # in bytes


def _type_of(dtype: np.dtype[Any] | str) -> Type:
    if isinstance(dtype, str):
        return _BY_NAME.get(dtype, Type.OPAQUE)
    if dtype.hasobject:
        raise ArgumentError("the array holds Python objects, which cannot leave their process")
    if not dtype.isnative:
        raise ArgumentError(
            f"the array has the dtype {dtype}, which is not in this machine's byte order"
        )
    if dtype.names:
        members = [(name, dtype[name]) for name in dtype.names]
        pair = tuple(member.name for _, member in members)
        if pair in _PAIRS and dtype == np.dtype(members, align=True):
            return _PAIRS[pair]
    return _type_of(dtype.name)


def _from_interface(owner: object, interface: dict[str, Any], space: int) -> _Memory:
    if interface.get("mask") is not None:
        raise ArgumentError("the array has a mask, which Seam cannot honour")
    dtype = getattr(owner, "dtype", None)
    if not isinstance(dtype, np.dtype):
        dtype = np.dtype(interface["typestr"])
    address, read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    stream = interface.get("stream") or 0
    return _Memory(
        owner, address or 0, dtype, dtype.itemsize, shape, strides, read_only, space, stream
    )


def _from_dlpack(array: Any, stream: int | None) -> _Memory:
    t = _dlpack.export(array, stream)
    space = DEVICE if t.on_device else HOST
    return _Memory(
        t.capsule, t.address, t.dtype, t.itemsize, t.shape, t.strides, t.read_only, space, t.stream
    )


def _find_memory(array: Any, stream: int | None) -> _Memory:
    if isinstance(array, _Memory):
        return array
    if isinstance(array, np.ndarray):
        return _from_interface(array, array.__array_interface__, HOST)
    # DLPack comes first, because only it orders the producer's work before a given stream.
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, stream)
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is not None:
        return _from_interface(array, interface, DEVICE)
    try:
        view = memoryview(array)
    except TypeError:
        raise ArgumentError(
            f"a {type(array).__name__} is no array: it offers neither a buffer, DLPack "
            "nor the CUDA array interface"
        ) from None
    return _find_memory(np.asarray(view), stream)


class Field:
    """An array, read once for many calls, or with a `type` that its dtype does not give.

    It keeps the array alive and shares its memory. `stream` is the one that the calls will use.
    """

    __slots__ = ("_dtype", "_layout", "_owner", "array", "type")

    def __init__(self, array: object, type: Type | None = None, stream: int | None = None) -> None:
        memory = _find_memory(array, stream)
        shape, size = memory.shape, memory.itemsize
        if len(shape) > _MOST_AXES or size > _MOST_ENTRY_BYTES:
            raise ArgumentError(
                f"the array has more than {_MOST_AXES} axes, or more than 1 GiB in an entry"
            )
        strides = memory.strides or [size * math.prod(shape[d + 1 :]) for d in range(len(shape))]
        natural = _type_of(memory.dtype)
        self.array = array
        self.type = natural if type is None else Type(type)
        self._owner, self._dtype = memory.owner, memory.dtype
        truth = type is None and str(memory.dtype) == "bool"
        words = (
            self.type,
            size,
            memory.space,
            memory.read_only,
            truth,
            memory.stream,
            memory.offset,
            len(shape),
        )
        self._layout = struct.pack(
            f"Q{8 + 2 * len(shape)}q", memory.address, *words, *shape, *strides
        )

    @classmethod
    def on_device(
        cls,
        memory: int,
        shape: int | Sequence[int],
        dtype: DTypeLike,
        offset: int = 0,
        owner: object = None,
    ) -> "Field":
        """A contiguous array, `offset` bytes into a pointer, a cl_mem or an id<MTLBuffer>.

        The field keeps `owner` alive.
        """
        kind, axes = np.dtype(dtype), np.broadcast_shapes(shape)
        return cls(
            _Memory(owner, memory, kind, kind.itemsize, axes, None, False, DEVICE, 0, offset)
        )

    def __reduce__(self) -> tuple[builtins.type["Field"], tuple[object, Type]]:
        """A copy must describe its own array, not this address."""
        return Field, (self.array, self.type)
