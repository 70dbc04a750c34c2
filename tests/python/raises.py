"""Rank 0 raises inside every kind of `with` block, while rank 1 waits for it elsewhere."""

import numpy as np
import seam
from mpi4py import MPI

with seam.Context() as ctx, seam.GatherScatter(ctx, [1]) as gs:
    window = ctx.window(8)
    if MPI.COMM_WORLD.rank == 0:
        with gs.begin(np.ones(1)):
            raise ValueError("the solver diverged")
    MPI.COMM_WORLD.Barrier()
