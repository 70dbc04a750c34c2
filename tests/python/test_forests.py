import numpy as np
import pytest
import seam
from ring import LEFT, RANK, RIGHT, SIZE, both_forms, run


@both_forms
def test_updates_ghosts_in_place(sf: seam.StarForest, split: bool) -> None:
    u = 10.0 * RANK + np.arange(5)
    run(sf, "bcast", split, u, u)
    assert u[3:].tolist() == [10 * RIGHT, 10 * LEFT + 2]


@both_forms
def test_reduces_from_a_read_only_array_of_another_layout(sf: seam.StarForest, split: bool) -> None:
    leaves, roots = np.arange(10).reshape(2, 5), np.full((3, 2), 100)
    leaves.flags.writeable = False
    run(sf, "reduce", split, leaves.T, roots)
    assert roots.tolist() == [[103, 108], [100, 100], [104, 109]]


@both_forms
def test_fetches(sf: seam.StarForest, split: bool) -> None:
    roots, fetched = np.array([10, 20, 30]), np.zeros(5, int)
    run(sf, "fetch_and_op", split, [np.arange(5)], [roots], [fetched], seam.Op.PROD)
    assert (roots.tolist(), fetched.tolist()) == ([30, 20, 120], [0, 0, 0, 10, 30])


@both_forms
def test_gathers_and_scatters(sf: seam.StarForest, split: bool) -> None:
    leaves, gathered, returned = 10 * RANK + np.arange(5), np.zeros(2, int), np.zeros(5, int)
    run(sf, "gather", split, leaves, gathered)
    run(sf, "scatter", split, gathered, returned)
    assert gathered.tolist() == [10 * LEFT + 3, 10 * RIGHT + 4]
    assert returned.tolist() == [0, 0, 0, *leaves[3:]]


def test_takes_arrays_that_are_merely_longer(sf: seam.StarForest) -> None:
    leaves = np.zeros(10, int)
    sf.bcast(np.arange(7), leaves)
    assert leaves.tolist() == [0, 0, 0, 0, 2, 0, 0, 0, 0, 0]


def test_answers_queries(ctx: seam.Context) -> None:
    with seam.StarForest.from_global(
        ctx, 3, [3 * LEFT + 2, 3 * RIGHT], None, "transport=mpi"
    ) as sf:
        assert [np.ravel(part).tolist() for part in sf.graph()] == [
            [3],
            [LEFT, RIGHT],
            [2, 0],
            [0, 1],
        ]
        assert sf.degrees().tolist() == [1, 0, 1]
        assert sf.roots_of(RIGHT).tolist() == ([2] if SIZE > 2 else [2, 0])
        assert (sf.info().entries, sf.transport) == (2, "mpi")


def test_expands_to_entries_of_varying_size(sf: seam.StarForest) -> None:
    rows, offsets = sf.expand([0, 2, 3, 6])
    copies = np.zeros(offsets[-1], int)
    with rows:
        rows.bcast(10 * RANK + np.arange(6), copies)
    assert offsets.tolist() == [0, 3, 5]
    assert copies.tolist() == [*(10 * LEFT + np.arange(3, 6)), 10 * RIGHT, 10 * RIGHT + 1]


def edges(sf: seam.StarForest) -> tuple[int, list[tuple[int, int, int]]]:
    with sf:
        nroots, ranks, indices, leaves = sf.graph()
    return nroots, list(zip(leaves.tolist(), ranks.tolist(), indices.tolist(), strict=True))


def test_composes_inverts_and_restricts(sf: seam.StarForest) -> None:
    assert edges(sf.restrict(leaves=np.arange(7) == 3)) == (3, [(3, RIGHT, 0)])
    assert edges(sf.restrict(roots=[False, True, True])) == (3, [(4, LEFT, 2)])
    with sf.invert() as inverse:
        assert edges(sf.compose(inverse)) == (3, [(0, RANK, 0), (2, RANK, 2)])
        assert edges(inverse) == (5, [(0, LEFT, 3), (2, RIGHT, 4)])


def test_refuses_bad_marks_and_forests_on_all_ranks(sf: seam.StarForest) -> None:
    with pytest.raises(seam.ArgumentError, match="mask of booleans"):
        sf.restrict([0, 1, 2] if RANK == 0 else None)
    with pytest.raises(seam.ArgumentError, match="one axis of 5 marks"):
        sf.restrict(leaves=[True] * (4 if RANK == 0 else 5))
    closed = sf.invert()
    closed.close()
    with pytest.raises(seam.ArgumentError, match="open StarForest"):
        sf.compose(closed if RANK == 0 else sf)


def test_takes_ranks_without_roots(ctx: seam.Context) -> None:
    roots, leaves = np.full((1 if RANK == 0 else 0, 3), 7.0), np.zeros((1, 3))
    with seam.StarForest(ctx, len(roots), [0], [0]) as sf:
        sf.bcast(roots, leaves)
    assert leaves.tolist() == [[7, 7, 7]]
