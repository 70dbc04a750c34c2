"""What the package adds to a call, beside C on the same tiny plans. Fails above 1 microsecond.

Usage: PYTHONPATH=BUILD/bindings/python python overhead.py BUILD/bench/bindings/libbaseline.so
"""

import ctypes
import statistics
import sys
import timeit

import numpy as np
import seam
from mpi4py import MPI

CALLS, TURNS = 500, 201
CASES = {  # in the order of baseline.c
    "gather-scatter": "gs.apply(u, op)",
    "gather-scatter, 3 fields": "gs.apply([u, v, w], op)",
    "broadcast": "sf.bcast(u, v)",
    "begin and wait": "gs.begin(u, op).wait()",
}


def compare(baseline: ctypes.CDLL, gs: seam.GatherScatter, sf: seam.StarForest) -> float:
    """Prints the table, and returns the most that was added."""
    values, most = np.zeros((3, 16)), 0.0
    names = dict(zip("uvw", values, strict=True), gs=gs, sf=sf, op=seam.Op.SUM)
    pointers = [ctypes.c_void_p(p) for p in (gs.address, sf.address, values.ctypes.data)]
    baseline.time_c_calls.restype = ctypes.c_double
    print(f"{'ns per call':24}{'C':>10}{'Python':>10}{'added':>10}")
    for which, (name, statement) in enumerate(CASES.items(), 1):
        timer = timeit.Timer(statement, globals=names)
        turns = [
            (baseline.time_c_calls(which, CALLS, *pointers), timer.timeit(CALLS))
            for _ in range(TURNS)
        ]
        c, python = np.transpose(turns) * 1e9 / CALLS
        if c.min() < 0:
            sys.exit("a call from C failed")
        added = statistics.median(python - c)
        print(f"{name:24}{np.median(c):10.0f}{np.median(python):10.0f}{added:10.0f}")
        most = max(most, added)
    return most


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with (
        seam.Context(MPI.COMM_SELF) as ctx,
        seam.GatherScatter(ctx, np.arange(16) % 12) as plan,
        seam.StarForest.from_global(ctx, 16, np.arange(16)[::-1]) as forest,
    ):
        if compare(ctypes.CDLL(sys.argv[1]), plan, forest) > 1000:
            sys.exit("the package adds more than 1 microsecond")
