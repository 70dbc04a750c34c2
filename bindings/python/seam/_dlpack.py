"""Reads a DLPack capsule. It is never renamed, so freeing it releases the producer's tensor."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any, NamedTuple

from ._constants import ArgumentError

_CPU, _CUDA, _CUDA_HOST, _ROCM, _ROCM_HOST, _CUDA_MANAGED = 1, 2, 3, 10, 11, 13
_CUDA_LEGACY_STREAM = 1
_READ_ONLY, _IS_COPIED = 1, 2
_NAMES = {
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    10: "float8_e4m3fn",
    12: "float8_e5m2",
}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Export(NamedTuple):
    capsule: object
    address: int
    dtype: str
    itemsize: int
    shape: list[int]
    strides: list[int] | None  # in bytes
    read_only: bool
    on_device: bool
    stream: int


def _open(capsule: object) -> tuple[_Tensor, int]:
    name = _name_of(capsule)
    if name != b"dltensor_versioned":
        return _Tensor.from_address(_pointer_of(capsule, b"dltensor")), 0
    managed = _Versioned.from_address(_pointer_of(capsule, name))
    if managed.major != 1:
        raise ArgumentError(f"the array speaks DLPack {managed.major}, and Seam only version 1")
    return managed.tensor, managed.flags


def export(array: Any, stream: int | None) -> Export:
    """The array's memory, with the producer's pending work ordered before `stream`."""
    device = array.__dlpack_device__()[0]
    if device not in (_CPU, _CUDA, _CUDA_HOST, _ROCM, _ROCM_HOST, _CUDA_MANAGED):
        raise ArgumentError(
            f"the array is on a device of DLPack type {device}, not a CPU, CUDA or ROCm one"
        )
    on_device = device in (_CUDA, _ROCM, _CUDA_MANAGED)
    if not on_device:
        stream = None
    elif not stream:
        stream = 0 if device == _ROCM else _CUDA_LEGACY_STREAM
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = array.__dlpack__(stream=stream)
    t, flags = _open(capsule)
    if flags & _IS_COPIED:
        raise ArgumentError("the array was exported as a copy, so Seam cannot work on it in place")
    if t.lanes != 1 or t.bits % 8:
        raise ArgumentError(
            f"the array has elements of {t.lanes} x {t.bits} bits, which Seam cannot address"
        )
    size = t.bits // 8
    return Export(
        capsule=capsule,
        address=(t.data or 0) + t.byte_offset,
        dtype=_NAMES.get(t.code, "other").format(t.bits),
        itemsize=size,
        shape=t.shape[: t.ndim],
        strides=[size * stride for stride in t.strides[: t.ndim]] if t.strides else None,
        read_only=bool(flags & _READ_ONLY),
        on_device=on_device,
        stream=stream or 0,
    )
