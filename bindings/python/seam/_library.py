"""libseam through ctypes, for the calls that are not exchanges."""

import ctypes
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int64, c_void_p
from typing import SupportsIndex

import numpy as np
from mpi4py import MPI
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._constants import failure

Integers = NDArray[np.int64]

# Open MPI, MPICH and MPI's standard ABI each have their own handles: a mixture loads, then crashes.
if MPI._handleof(MPI.COMM_WORLD) != _core.COMM_WORLD:
    raise ImportError(
        f"mpi4py uses {MPI.get_vendor()[0]}, but Seam was built with another MPI or ABI; "
        "reinstall seam-hpc from source, with that MPI's mpicc first on PATH"
    )

# The extension is linked to libseam, so its handle finds that copy's symbols.
library = ctypes.CDLL(_core.__file__)
for _name in ("last_error", "version", "gs_transport", "sf_transport"):
    getattr(library, f"seam_{_name}").restype = c_char_p


def call(name: str, *arguments: object) -> None:
    """Makes a call that returns a status. Arrays go as pointers, and an int as an int64_t."""
    converted = [
        c_void_p(a.ctypes.data)
        if isinstance(a, np.ndarray)
        else (c_int64(a) if isinstance(a, int) else a)
        for a in arguments
    ]
    status = getattr(library, f"seam_{name}")(*converted)
    if status:
        raise failure(status, library.seam_last_error())


@contextmanager
def on_fault(fail: Callable[[], None]) -> Iterator[None]:
    """Guards the reading of a collective call's arguments, which may go wrong on one rank only.

    `fail` makes the call that is due with an argument that Seam refuses, so that all ranks raise.
    """
    try:
        yield
    except Exception as cause:
        library.seam_explain_next_failure((str(cause) or repr(cause)).encode(errors="replace"))
        try:
            fail()
        except Exception as agreed:
            raise agreed from cause
        finally:
            library.seam_explain_next_failure(None)
        raise


def read_options(options: str | None) -> bytes | None:
    if options is not None and (not isinstance(options, str) or "\0" in options):
        raise TypeError(f"options must be a string such as 'transport=mpi', not {options!r}")
    return options.encode() if options else None


def read_integer(value: SupportsIndex, name: str) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(read_integers(operator.index(value), name)[0])


def read_integers(
    values: ArrayLike, name: str, count: int | None = None, kind: type[np.integer] = np.int64
) -> Integers:
    """The values in C order, which must fit `kind` and, if given, be `count` in number."""
    array, limits = np.asarray(values), np.iinfo(kind)
    if count is not None and array.size != count:
        raise ValueError(f"{name} has {array.size} items, but needs {count}")
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers of at most 64 bits, not {array.dtype}")
    if array.size and not np.can_cast(array.dtype, kind):
        for extreme in int(array.min()), int(array.max()):
            if not limits.min <= extreme <= limits.max:
                raise ValueError(f"{name} holds {extreme}, which does not fit in {limits.dtype}")
    return np.require(array, np.int64, ["C", "A"]).reshape(-1)
