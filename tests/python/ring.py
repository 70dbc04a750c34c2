"""The pattern that the tests share, on any number of ranks."""

from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI

RANK, SIZE = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size
LEFT, RIGHT = (RANK - 1) % SIZE, (RANK + 1) % SIZE
CULPRIT = RANK == SIZE - 1

# One id on all ranks, two copies of this rank's own, and none. A sum turns GIVEN into SUMS.
IDS = [0, RANK + 1, RANK + 1, seam.NO_ID]
GIVEN, SUMS = [1, 2, 3, 4], [SIZE, 5, 5, 4]


class OnlyDLPack:
    """Hides all of an array but DLPack, as a PyTorch tensor does."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self.array = array

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.array.__dlpack__(**keywords)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream: None = None) -> Any:  # type: ignore[override]
        return self.array.__dlpack__(stream=stream)


both_forms = pytest.mark.parametrize("split", [False, True], ids=["blocking", "split"])


def run(owner: object, name: str, split: bool, *arguments: Any) -> None:
    if split:
        getattr(owner, f"{name}_begin")(*arguments).wait()
    else:
        getattr(owner, name)(*arguments)
