from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import CULPRIT, RANK, SIZE, both_forms, run


@both_forms
def test_reduces_several_arrays_in_one_round(ctx: seam.Context, split: bool) -> None:
    scalar, table, largest = np.array(1.0), np.arange(6).reshape(2, 3), np.zeros(1, np.int32)
    run(ctx, "allreduce", split, [scalar, table, np.ones(0), *np.ones((20, 1))])
    run(ctx, "allreduce", split, np.int32(RANK), largest, seam.Op.MAX)
    assert (scalar.item(), largest[0]) == (SIZE, SIZE - 1)
    assert table.ravel().tolist() == [SIZE * i for i in range(6)]


@both_forms
def test_gathers_and_scatters_blocks(ctx: seam.Context, split: bool) -> None:
    blocks, mine = np.zeros((SIZE, 2)), np.zeros(2)
    run(ctx, "allgather", split, np.array([RANK, 7.0]), blocks)
    run(ctx, "reduce_scatter", split, blocks, mine)
    assert blocks.tolist() == [[r, 7] for r in range(SIZE)]
    assert mine.tolist() == [SIZE * RANK, SIZE * 7]


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "words"),
    [
        ("allreduce", np.ones(2), np.ones(1), "must be equal"),
        ("allreduce", np.ones(2), np.ones(2, np.float32), "differ in type"),
        ("allreduce", np.ones(4)[::2], np.ones(2), "not contiguous"),
        ("allgather", np.ones(2), np.ones(2 * SIZE - 1), "for each rank"),
        ("reduce_scatter", np.ones(2 * SIZE + 1), np.ones(2), "for each rank"),
    ],
)
def test_a_bad_array_fails_everywhere(
    ctx: seam.Context, name: str, inputs: Any, outputs: Any, words: str
) -> None:
    if not CULPRIT:
        inputs = np.ones(2 * SIZE if name == "reduce_scatter" else 2)
        outputs = np.ones(2 * SIZE if name == "allgather" else 2)
    with pytest.raises(seam.ArgumentError if CULPRIT else seam.PeerError, match=words):
        getattr(ctx, name)(inputs, outputs)


@both_forms
@pytest.mark.parametrize("op", [seam.Op.MAX, MPI.MAX])
def test_the_operation_may_stand_for_the_outputs(ctx: seam.Context, split: bool, op: Any) -> None:
    x = np.array([RANK + 1])
    run(ctx, "allreduce", split, x, op)
    assert x[0] == SIZE


def test_closing_ends_a_collective_in_flight() -> None:
    u = np.ones(1)
    with seam.Context() as ctx:
        request = ctx.allreduce_begin(u)
    request.wait()
    assert u[0] == SIZE


def test_a_window_lives_while_any_rank_refers_to_it() -> None:
    with seam.Context() as ctx:
        ctx.window(5)
        big = ctx.window((100, 1000))
        assert len(ctx._windows) == 1
        big[:] = 1
        ctx.allreduce(big)
        view = big[-1] if CULPRIT else np.full(1, SIZE)
        del big
    assert ctx.closed and (view == SIZE).all()
