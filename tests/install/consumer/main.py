"""Every rank holds id 7, so its sum counts the ranks."""

from importlib import metadata, resources

import numpy as np
import seam
from mpi4py import MPI

assert seam.__version__ == metadata.version("seam-hpc")
assert all((resources.files("seam") / name).is_file() for name in ("py.typed", "_core.pyi"))

u = np.array([1.0, 5.0])
with seam.Context() as ctx, seam.GatherScatter(ctx, [7, seam.NO_ID]) as gs:
    gs.apply(u)
print("correct" if list(u) == [MPI.COMM_WORLD.size, 5] else "WRONG")
