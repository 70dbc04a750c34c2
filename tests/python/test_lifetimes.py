import contextlib
import copy
import ctypes
import gc
import threading
import weakref
from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import CULPRIT, GIVEN, IDS, RANK, SIZE, SUMS, OnlyDLPack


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
    with pytest.warns(RuntimeWarning, match="never waited for"):
        gs.begin(u)
    del u
    gc.collect()
    assert alive() is not None
    gs.close()
    assert alive() is None


def test_a_call_that_ends_with_its_plan_warns(gs: seam.GatherScatter) -> None:
    requests = [gs.begin(np.ones(4))]
    gs.release()
    with pytest.warns(RuntimeWarning, match="never waited for"):
        requests.clear()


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
    assert u.tolist() == SUMS and ctx._context._pointer == 0


def test_collection_is_not_collective(ctx: seam.Context) -> None:
    """Were it, rank 0 would wait there for the others, who are in the barrier."""
    plans = [seam.GatherScatter(ctx, IDS)]
    with pytest.warns(ResourceWarning, match="never closed"):
        if RANK == 0:
            plans.clear()
        MPI.COMM_WORLD.Barrier()
        plans.clear()


def allocated_bytes() -> int:
    """By malloc, in glibc."""

    class Totals(ctypes.Structure):
        _fields_ = (("values", ctypes.c_size_t * 10),)

    libc = ctypes.CDLL(None)
    if not hasattr(libc, "mallinfo2"):
        pytest.skip("needs glibc 2.33")
    libc.mallinfo2.restype = Totals
    mapped, on_heap = 4, 7
    values = libc.mallinfo2().values
    return int(values[mapped] + values[on_heap])


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:.*never waited for")
@pytest.mark.parametrize("context", ["shared", "closed", "dropped"])
def test_dropped_plans_return_their_memory(ctx: seam.Context, context: str) -> None:
    """The ranks collect at different times."""
    ids, kept, totals = np.random.default_rng(1).integers(1, 5000, 20000), [], []
    for step in range(30):
        own = ctx if context == "shared" else seam.Context(options="tune=off")
        kept.append(seam.GatherScatter(own, ids))
        size = kept[-1].info().plan_bytes
        kept[-1].begin(np.ones(ids.size))
        if context == "closed":
            own.close()
        if step % 3 == RANK % 3:
            kept.clear()
        totals.append(allocated_bytes())
    assert min(totals[-6:]) - max(totals[3:9]) < 2 * size
    kept.clear()
    del own


@pytest.mark.parametrize("own_context", [False, True])
def test_one_rank_may_leave_its_blocks_by_an_exception(
    ctx: seam.Context, own_context: bool
) -> None:
    """The others leave theirs only once it has."""
    u = np.array(GIVEN)
    with contextlib.suppress(ZeroDivisionError), contextlib.ExitStack() as blocks:
        own = blocks.enter_context(seam.Context()) if own_context else ctx
        gs = blocks.enter_context(seam.GatherScatter(own, IDS))
        with gs.begin(u):
            if CULPRIT:
                raise ZeroDivisionError
        MPI.COMM_WORLD.Barrier()
    if CULPRIT:
        MPI.COMM_WORLD.Barrier()
    assert gs.closed and u.tolist() == SUMS
    with seam.Context() as later, seam.GatherScatter(later, IDS), seam.GatherScatter(ctx, IDS):
        assert (own._context._pointer == 0) == own_context


@pytest.mark.parametrize(("of_context", "of_plan"), [("report=on", None), (None, "report=on")])
def test_a_report_prints_as_its_block_ends(
    capfd: pytest.CaptureFixture[str], of_context: str | None, of_plan: str | None
) -> None:
    with seam.Context(options=of_context) as ctx:
        with seam.GatherScatter(ctx, IDS, of_plan) as gs:
            gs.apply(np.ones(4))
        assert capfd.readouterr().err.count("(gather-scatter)") == (RANK == 0)
        ctx.window(1)
        with contextlib.suppress(ZeroDivisionError), seam.GatherScatter(ctx, IDS, of_plan):
            if CULPRIT:
                raise ZeroDivisionError
        MPI.COMM_WORLD.Barrier()
        ctx.window(1)  # frees the first
        assert capfd.readouterr().err.count("(gather-scatter)") == (RANK == 0)


def test_a_released_plan_tells_the_peers(gs: seam.GatherScatter) -> None:
    if CULPRIT:
        gs.release()
    with pytest.raises(seam.StateError if CULPRIT else seam.PeerError):
        gs.apply(np.ones(4))
    gs.release()


@pytest.mark.skipif(SIZE == 1, reason="needs a peer")
def test_closing_while_others_create_is_an_error(ctx: seam.Context, gs: seam.GatherScatter) -> None:
    with pytest.raises(seam.PeerError, match="release"):
        gs.close() if CULPRIT else seam.GatherScatter(ctx, IDS)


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
