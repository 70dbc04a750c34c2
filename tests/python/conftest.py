"""Every rank runs the same tests in the same order, and the first failure ends the job."""

import sys
from collections.abc import Iterator

import pytest
import seam
from mpi4py import MPI
from ring import IDS, LEFT, RIGHT


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed and MPI.COMM_WORLD.size > 1:
        print(f"rank {MPI.COMM_WORLD.rank}: {report.longreprtext}", file=sys.__stderr__, flush=True)
        MPI.COMM_WORLD.Abort(1)


@pytest.fixture(scope="session")
def ctx() -> Iterator[seam.Context]:
    with seam.Context(MPI.COMM_WORLD, "tune=off") as context:
        yield context


@pytest.fixture
def gs(ctx: seam.Context) -> Iterator[seam.GatherScatter]:
    with seam.GatherScatter(ctx, IDS) as plan:
        yield plan


@pytest.fixture
def sf(ctx: seam.Context) -> Iterator[seam.StarForest]:
    with seam.StarForest(ctx, 3, [LEFT, RIGHT], [2, 0], leaves=[4, 3]) as forest:
        yield forest
