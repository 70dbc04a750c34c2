"""The structs of seam.h."""

import ctypes
from collections.abc import Iterable
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np


class CFeature(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("help", c_char_p),
        ("values", c_char_p),
        ("reason", c_char_p),
        ("selected", c_bool),
        ("reserved", c_int64 * 3),
    )


class CPlanInfo(ctypes.Structure):
    _fields_ = (
        ("entries", c_int64),
        ("plan_bytes", c_int64),
        ("npeers", c_int32),
        ("peers", POINTER(c_int32)),
        ("sent", POINTER(c_int64)),
        ("received", POINTER(c_int64)),
        ("isa", c_char_p),
        ("device_bytes", c_int64),
        ("reserved", c_int64 * 7),
    )


class CCandidate(ctypes.Structure):
    _fields_ = (
        ("transport", c_char_p),
        ("options", c_char_p),
        ("seconds", c_double),
        ("rounds", c_int32),
        ("usable", c_bool),
        ("reason", c_char_p),
        ("reserved", c_int64 * 4),
    )


class CTuning(ctypes.Structure):
    _fields_ = (
        ("options", c_char_p),
        ("split_transport", c_char_p),
        ("skipped", c_char_p),
        ("reused", c_bool),
        ("seconds", c_double),
        ("entry_bytes", c_int64),
        ("ncandidates", c_int32),
        ("candidates", POINTER(CCandidate)),
        ("reserved", c_int64 * 4),
    )


class CDeviceInfo(ctypes.Structure):
    _fields_ = (
        ("kind", c_char_p),
        ("name", c_char_p),
        ("stream", c_void_p),
        ("has_f64", c_bool),
        ("reserved", c_int64 * 4),
    )


class CKernel(ctypes.Structure):
    _fields_ = (
        ("source", c_char_p),
        ("blocks", c_int64),
        ("memory", c_void_p * 4),
        ("numbers", ctypes.c_uint64 * 16),
        ("reserved", c_int64 * 4),
    )


class CCall(ctypes.Structure):
    _fields_ = (("flags", ctypes.c_uint32), ("stream", c_void_p), ("reserved", c_int64 * 4))


def members(struct: ctypes.Structure, names: Iterable[str]) -> list[Any]:
    """Those members of a struct, with text decoded."""
    values = (getattr(struct, name) for name in names)
    return [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values]


REMOTE = np.dtype([("rank", np.int32), ("index", np.int64)], align=True)
