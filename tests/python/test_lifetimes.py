import copy
import gc
import threading
import weakref
from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import GIVEN, IDS, RANK, SIZE, SUMS, OnlyDLPack


@pytest.mark.parametrize("wrap", [lambda a: a, OnlyDLPack])
def test_an_array_lives_until_the_wait(gs: seam.GatherScatter, wrap: Any) -> None:
    fields = [np.ones(4)]
    alive = weakref.ref(fields[0])
    request = gs.begin([wrap(fields.pop())])
    gc.collect()
    assert alive() is not None
    request.wait()
    assert alive() is None


def test_a_buffer_cannot_move_in_flight(gs: seam.GatherScatter) -> None:
    u = bytearray(GIVEN)
    with gs.begin(u), pytest.raises(BufferError):
        u.extend(bytes(1000))
    u.append(9)
    assert list(u) == [*SUMS, 9]


def test_a_failed_call_holds_nothing(gs: seam.GatherScatter) -> None:
    u = bytearray(GIVEN)
    with pytest.raises(seam.ArgumentError):
        gs.begin([u, np.ones(5)])
    u.append(9)
    assert list(u) == [*GIVEN, 9]


def test_a_lost_request_holds_its_arrays_until_the_plan_closes(gs: seam.GatherScatter) -> None:
    u = np.ones(4)
    alive = weakref.ref(u)
    gs.begin(u)
    del u
    gc.collect()
    assert alive() is not None
    gs.close()
    assert alive() is None


def test_a_closed_plan_refuses_calls(gs: seam.GatherScatter) -> None:
    request = gs.begin(np.ones(4))
    gs.close()
    assert gs.closed
    for use in request.wait, gs.info, lambda: gs.apply(np.ones(4)):
        with pytest.raises(seam.StateError, match="closed"):
            use()


def test_a_plan_outlives_its_context() -> None:
    with seam.Context() as ctx:
        gs = seam.GatherScatter(ctx, IDS)
    u = np.array(GIVEN)
    with gs:
        gs.apply(u)
    assert u.tolist() == SUMS


def test_collection_is_not_collective(ctx: seam.Context) -> None:
    """Were it, rank 0 would wait there for the others, who are in the barrier."""
    plans = [seam.GatherScatter(ctx, IDS)]
    with pytest.warns(ResourceWarning, match="never closed"):
        if RANK == 0:
            plans.clear()
        MPI.COMM_WORLD.Barrier()
        plans.clear()


def test_a_plan_cannot_be_copied(gs: seam.GatherScatter) -> None:
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(gs)


@pytest.mark.skipif(SIZE == 1, reason="needs a peer to wait for")
def test_other_threads_run_during_a_wait_but_cannot_close_the_plan(gs: seam.GatherScatter) -> None:
    u = np.array(GIVEN)
    entered = threading.Event()

    class Announced(OnlyDLPack):
        def __dlpack_device__(self) -> Any:
            entered.set()
            return super().__dlpack_device__()

    waiter = threading.Thread(target=gs.apply, args=(Announced(u),))
    if RANK == 0:
        waiter.start()
        entered.wait()
        waiter.join(0.05)  # by now it waits in Seam, for peers that wait for this thread
        with pytest.raises(seam.StateError, match="another thread"):
            gs.close()
    MPI.COMM_WORLD.Barrier()
    if RANK != 0:
        waiter.start()
    waiter.join()
    assert u.tolist() == SUMS
