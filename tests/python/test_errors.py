"""Only the last rank is at fault, and every rank must learn why."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import CULPRIT, SIZE, OnlyDLPack

FAILURE = seam.ArgumentError if CULPRIT else seam.PeerError


def frozen() -> Any:
    return np.frombuffer(bytes(32))


class Broken(OnlyDLPack):
    def __dlpack__(self, **keywords: Any) -> Any:
        raise BufferError("it requires a gradient")


BAD_FIELDS: list[tuple[Callable[[], Any], str]] = [
    (frozen, "read-only"),
    (lambda: seam.Field(frozen()), "read-only"),
    (lambda: OnlyDLPack(frozen()), "read-only"),
    (lambda: np.ones(8)[::2], "not contiguous.*ascontiguousarray"),
    (lambda: np.ones(4)[::-1], "not contiguous"),
    (lambda: np.ones((4, 3))[:, :2], "not contiguous"),
    (lambda: np.ones((2, 2)).T, "in Fortran order.* not contiguous.* order='C'.* transpose"),
    (lambda: np.ones((2, 4)).T[:, ::-1], "not contiguous"),
    (lambda: np.ones(4, "f8,f8")["f0"], "not contiguous"),
    (lambda: [np.ones(4), OnlyDLPack(np.ones(8)[::2])], r"fields\[1\]: .* not contiguous"),
    (lambda: np.ones(3), r"shape \(3,\).* 4 entries"),
    (lambda: np.ones(12), r"shape \(12,\)"),
    (lambda: np.ones((3, 4)), r"shape \(3, 4\)"),
    (lambda: np.ones(0), r"shape \(0,\)"),
    (lambda: np.ones((4, 0)), "no values in an entry"),
    (lambda: np.ones(33, np.uint8)[1:].view(float), "not aligned"),
    (lambda: np.ones(4, np.dtype(float).newbyteorder()), "byte order"),
    (lambda: np.ones(4, object), "Python objects"),
    (lambda: np.ones(4, bool), "truth values"),
    (lambda: np.ones(4, np.int16), "dtype int16.*not defined on the type opaque.*astype"),
    (lambda: OnlyDLPack(np.ones(4, np.uint16)), "dtype uint16.*astype"),
    (lambda: seam.Field(np.ones(4), seam.Type.F32), "another size than its type"),
    (lambda: [1.0, 2.0, 3.0, 4.0], "a float is no array"),
    (lambda: None, "a NoneType is no array"),
    (lambda: Broken(np.ones(4)), "it requires a gradient"),
]


@pytest.mark.parametrize(("make", "words"), BAD_FIELDS)
@pytest.mark.parametrize("split", [False, True], ids=["blocking", "split"])
def test_refuses_a_field(gs: seam.GatherScatter, make: Any, words: str, split: bool) -> None:
    fields = make() if CULPRIT else np.ones(4)
    with pytest.raises(FAILURE, match=words):
        gs.begin(fields).wait() if split else gs.apply(fields)
    with pytest.raises(FAILURE, match=words):
        gs.check()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"op": "sum"}, "op: "),
        ({"op": MPI.NO_OP}, "op: .*seam.Op.SUM"),
        ({"op": 2**32 + 1}, "op: "),
        ({"stream": "main"}, "stream: "),
    ],
)
def test_refuses_a_setting(gs: seam.GatherScatter, keywords: dict[str, Any], words: str) -> None:
    u = np.ones(4)
    with pytest.raises(FAILURE, match=words):
        gs.apply(u, **(keywords if CULPRIT else {}))
    assert not CULPRIT or (u == 1).all()


@pytest.mark.parametrize("leaves", [np.ones(1), np.ones(0), [np.ones(2), np.ones(2)], frozen()])
def test_refuses_the_leaves_of_a_forest(ctx: seam.Context, leaves: Any) -> None:
    with (
        seam.StarForest(ctx, 2, [SIZE - 1] * 2, [0, 1]) as sf,
        pytest.raises(FAILURE, match="leaves"),
    ):
        sf.bcast(np.ones(2), leaves if CULPRIT else np.ones(2))


@pytest.mark.parametrize(
    ("of_ids", "of_array"),
    [((5, 3), (3, 5)), ((6, 3), (3, 6, 2)), ((2, 3, 4), (4, 6)), ((4, 1, 2), (2, 4, 2))],
)
def test_refuses_entries_in_another_order(ctx: seam.Context, of_ids: Any, of_array: Any) -> None:
    ids = np.arange(np.prod(of_ids)).reshape(of_ids)
    u = np.ones(of_array) if CULPRIT else np.ones(of_array).reshape(*of_ids, -1)
    words = f"{re.escape(str(of_array))}.*{re.escape(str(of_ids))}"
    with seam.GatherScatter(ctx, ids) as gs, pytest.raises(FAILURE, match=words):
        gs.apply(u)
    with seam.GatherScatter(ctx, ids) as gs, gs.forest() as sf:
        roots = np.ones((gs.number().owned, u.size // ids.size))
        with pytest.raises(seam.ArgumentError, match=words):
            sf.reduce(np.ones(of_array), roots)


@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("bcast", (9, 15)),
        ("bcast", (15, 15)),
        ("reduce", (15, 9)),
        ("fetch_and_op", (15, 9, 15)),
        ("gather", (15, 6)),
        ("scatter", (6, 15)),
    ],
)
def test_refuses_flat_arrays_of_components(sf: seam.StarForest, name: str, lengths: Any) -> None:
    arrays = [np.ones(n) for n in lengths]
    for components in 3, 1:
        getattr(sf, name)(*(a.reshape(-1, components) for a in arrays))
    words = rf"\({lengths[0]},\).*\({lengths[1]},\).*reshape\(-1, 3\)"
    with pytest.raises(seam.ArgumentError, match=words):
        getattr(sf, name)(*arrays)


def test_an_interrupt_still_tells_the_peers(gs: seam.GatherScatter) -> None:
    class Interrupted(OnlyDLPack):
        def __dlpack__(self, **keywords: Any) -> Any:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt if CULPRIT else seam.PeerError):
        gs.apply(Interrupted(np.ones(4)) if CULPRIT else np.ones(4))


BAD_CREATIONS: list[tuple[Callable[[Any, Any], object], Any, Any, str]] = [
    (lambda ctx, x: seam.Context(MPI.COMM_WORLD, x), None, {"tune": "off"}, "must be a string"),
    (seam.GatherScatter, [1], [1.5], "integers of at most 64 bits, not float64"),
    (seam.GatherScatter, [1], np.array([2**64 - 1], np.uint64), "does not fit in int64"),
    (seam.GatherScatter, [1], [-2], "negative id"),
    (lambda ctx, x: seam.GatherScatter(ctx, [1], x), None, "colour=red", "colour"),
    (lambda ctx, x: seam.GatherScatter(ctx, [1], x), None, "tune=off\0x", "must be a string"),
    (lambda ctx, x: seam.StarForest(ctx, x, [0], [0]), 1, 1.0, "nroots must be an integer"),
    (lambda ctx, x: seam.StarForest(ctx, 1, x, [0]), [0], [0, 0], "ranks has 2 items, but needs 1"),
    (lambda ctx, x: seam.StarForest(ctx, 1, x, [0]), [0], [2**32], "does not fit in int32"),
    (
        lambda ctx, x: seam.StarForest(ctx, 1, np.zeros((2, 3), int), np.zeros(x, int)),
        (2, 3),
        (3, 2),
        r"\(2, 3\).*\(3, 2\).* differ",
    ),
    (lambda ctx, x: seam.StarForest.from_global(ctx, 1, [SIZE - 1], x), [0], [], "leaves has 0"),
]


@pytest.mark.parametrize(("create", "good", "bad", "words"), BAD_CREATIONS)
def test_creation_fails_everywhere(
    ctx: seam.Context, create: Any, good: Any, bad: Any, words: str
) -> None:
    with pytest.raises(seam.ArgumentError, match=f"rank {SIZE - 1}: .*{words}"):
        create(ctx, bad if CULPRIT else good)


def test_derivation_fails_everywhere(gs: Any, sf: seam.StarForest) -> None:
    with pytest.raises(seam.ArgumentError, match="root_offsets has 2 items, but needs 4"):
        sf.expand([0, 1] if CULPRIT else [0, 1, 2, 3])
    with pytest.raises(seam.ArgumentError, match="must be a string"):
        gs.forest(3 if CULPRIT else None)
    with pytest.raises(seam.ArgumentError, match="has the shape"):
        gs.tune(np.ones(5 if CULPRIT else 4))


def test_refuses_what_is_no_communicator(gs: Any) -> None:
    with pytest.raises(seam.ArgumentError, match="MPI_COMM_NULL"):
        seam.Context(MPI.COMM_NULL)
    with pytest.raises(seam.ArgumentError, match="mpi4py communicator"):
        seam.Context(gs)
    with pytest.raises(seam.ArgumentError, match=r"must be a seam\.Context"):
        seam.GatherScatter(gs, [1])
