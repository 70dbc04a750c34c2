"""The enumerations of seam.h, and an exception for each status."""

from enum import IntEnum, auto
from typing import SupportsIndex, TypeAlias

from mpi4py import MPI


class Op(IntEnum):
    """How values are combined."""

    SUM = auto()
    PROD = auto()
    MIN = auto()
    MAX = auto()
    REPLACE = auto()
    MINLOC = auto()
    MAXLOC = auto()
    LAND = auto()
    LOR = auto()
    LXOR = auto()
    BAND = auto()
    BOR = auto()
    BXOR = auto()
    MEAN = auto()
    SUM_INVARIANT = auto()
    COMMON_PREFIX = auto()


AnyOp: TypeAlias = Op | MPI.Op
_OPS_OF_MPI = [(getattr(MPI, op.name), op) for op in Op if hasattr(MPI, op.name)]


def read_op(given: object) -> int:
    """For an operation that is not an int already."""
    if isinstance(given, MPI.Op):
        for theirs, op in _OPS_OF_MPI:
            if given == theirs:
                return op
    elif isinstance(given, SupportsIndex):
        return given.__index__()
    raise TypeError(f"{given!r} is neither a seam.Op, such as seam.Op.SUM, nor MPI's of that name")


class Type(IntEnum):
    """What an array holds. It follows from the dtype, unless a `Field` says otherwise."""

    F64 = auto()
    F32 = auto()
    I32 = auto()
    I64 = auto()
    U32 = auto()
    U64 = auto()
    I8 = auto()
    U8 = auto()
    F16 = auto()
    BF16 = auto()
    F8_E4M3 = auto()
    F8_E5M2 = auto()
    COMPLEX_F32 = auto()
    COMPLEX_F64 = auto()
    F64_I32 = auto()
    F32_I32 = auto()
    I16_I32 = auto()
    I32_I32 = auto()
    I64_I32 = auto()
    I64_I64 = auto()
    OPAQUE = auto()


class Topic(IntEnum):
    """What `Context.features` can list."""

    OPTIONS = auto()
    TRANSPORTS = auto()
    ISAS = auto()
    DEVICES = auto()


NO_ID = -1
HOST, DEVICE = range(2)

# exchange_kind, in bindings/common/calls.h
GS, GS_DOT, GS_TUNE, SF_TUNE, BCAST, REDUCE, FETCH_AND_OP, GATHER, SCATTER = range(9)
ALLREDUCE, ALLGATHER, REDUCE_SCATTER = range(9, 12)


class Error(Exception):
    """A call to Seam failed."""


class ArgumentError(Error, ValueError):
    """Bad input on this rank or, in a creation, on any rank."""


class UnavailableError(Error):
    """A transport, device or instruction set cannot run here."""


class PeerError(Error):
    """A peer failed, or made a different call."""


class OutOfMemoryError(Error, MemoryError):
    """Seam could not allocate memory."""


class MPIError(Error):
    """A call to MPI failed."""


class StateError(Error):
    """MPI is not running, or the call comes at the wrong time."""


class DeviceError(Error):
    """The device's driver or compiler reported a failure."""


class StallError(Error, TimeoutError):
    """A wait outlasted the option `timeout`."""


_BY_STATUS = (
    ArgumentError,
    UnavailableError,
    PeerError,
    OutOfMemoryError,
    MPIError,
    StateError,
    DeviceError,
    StallError,
)


def failure(status: int, words: bytes) -> Error:
    return dict(enumerate(_BY_STATUS, 1)).get(status, Error)(words.decode(errors="replace"))
