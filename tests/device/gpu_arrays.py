"""Sums a CuPy array and a PyTorch tensor across the ranks. Usage: gpu_arrays.py DEVICE."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

import seam
from mpi4py import MPI

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
IDS = [1, 1, 2, 3 + RANK]
GIVEN = [1.0, 2.0, 3.0, 4.0]
SUMS = [3.0 * SIZE, 3.0 * SIZE, 3.0 * SIZE, 4.0]


def device_arrays() -> Iterator[tuple[str, Any]]:
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        cupy.cuda.Device(RANK % cupy.cuda.runtime.getDeviceCount()).use()
        yield "CuPy", cupy.asarray(GIVEN)
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        if torch.cuda.is_available():
            torch.cuda.set_device(RANK % torch.cuda.device_count())
            yield "PyTorch", torch.tensor(GIVEN, dtype=torch.float64, device="cuda")


def main(device: str) -> None:
    tried = False
    for library, array in device_arrays():
        with seam.Context(options=f"device={device}") as ctx, seam.GatherScatter(ctx, IDS) as gs:
            gs.apply(array)
            if array.tolist() != SUMS:
                sys.exit(f"{library} on rank {RANK}: {array.tolist()} is not {SUMS}")
        print(f"{library} on rank {RANK}: right")
        tried = True
    if not tried:
        sys.exit("PyTorch was built for no GPU")


if __name__ == "__main__":
    main(sys.argv[1])
