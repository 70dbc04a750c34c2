"""Gather-scatter and halo exchange for MPI programs, in place on NumPy and device arrays.

with seam.Context(comm) as ctx, seam.GatherScatter(ctx, ids) as gs:
    gs.apply(u, seam.Op.SUM)
"""

# mpi4py comes first, so that the MPI library in this process is the one that it picks.
from mpi4py import MPI as _MPI  # noqa: F401

from . import _core
from ._constants import (
    NO_ID,
    ArgumentError,
    DeviceError,
    Error,
    MPIError,
    Op,
    OutOfMemoryError,
    PeerError,
    StallError,
    StateError,
    Topic,
    Type,
    UnavailableError,
)
from ._constants import failure as _failure
from ._constants import read_op as _read_op
from ._context import Context, Feature
from ._core import Request
from ._device import BLOCK_THREADS, Device
from ._field import Field
from ._forest import Graph, StarForest
from ._gather_scatter import GatherScatter, Numbering
from ._library import library as _library_handle
from ._plan import Candidate, PlanInfo, Tuning

__all__ = [
    "BLOCK_THREADS",
    "NO_ID",
    "ArgumentError",
    "Candidate",
    "Context",
    "Device",
    "DeviceError",
    "Error",
    "Feature",
    "Field",
    "GatherScatter",
    "Graph",
    "MPIError",
    "Numbering",
    "Op",
    "OutOfMemoryError",
    "PeerError",
    "PlanInfo",
    "Request",
    "StallError",
    "StarForest",
    "StateError",
    "Topic",
    "Tuning",
    "Type",
    "UnavailableError",
]
__version__: str = _library_handle.seam_version().decode()

_core.connect(Field, _failure, _read_op)
