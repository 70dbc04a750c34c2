"""Star forests: leaves anywhere hang from roots anywhere."""

from ctypes import byref, c_int, c_int64, c_void_p
from typing import NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._constants import BCAST, FETCH_AND_OP, GATHER, REDUCE, SCATTER, AnyOp, ArgumentError, Op
from ._context import Context, held_context
from ._core import Request
from ._library import Integers, call, on_fault, read_integer, read_integers, read_options
from ._plan import Fields, Plan
from ._structs import REMOTE

_REPLACE = Op.REPLACE


class Graph(NamedTuple):
    """The arguments that make a `StarForest`."""

    nroots: int
    ranks: NDArray[np.int32]
    indices: Integers
    leaves: Integers


def _read_positions(leaves: ArrayLike | None, count: int) -> Integers | None:
    return None if leaves is None else read_integers(leaves, "leaves", count)


def _count_positions(positions: Integers | None, count: int) -> int:
    return count if positions is None else int(positions.max(initial=-1)) + 1


def _read_marks(marks: ArrayLike | None, name: str, count: int) -> NDArray[np.bool_] | None:
    if marks is None:
        return None
    array = np.asarray(marks)
    if array.size and array.dtype != np.bool_:
        raise TypeError(f"{name} must be a mask of booleans, not of {array.dtype}")
    if array.ndim != 1 or array.size < count:
        raise ValueError(f"{name} has the shape {array.shape}, but needs one axis of {count} marks")
    return np.ascontiguousarray(array, np.bool_)


def _check_shapes(**lists: ArrayLike | None) -> None:
    """Lists that are paired item by item may be flat, or else must have one shape."""
    shapes = {name: np.shape(items) for name, items in lists.items() if items is not None}
    tables = {name: shape for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1}
    if len(set(tables.values())) > 1:
        raise ValueError(f"the shapes {tables} differ; transpose one, or flatten them with ravel")


class StarForest(Plan):
    """A plan that links leaves to roots. Creation is collective.

    Leaf i is at position `leaves[i]`, or at i, and hangs from root `indices[i]` of rank `ranks[i]`.
    In an array to exchange, the first axis holds the entries, and any further axes an entry's
    components. Sources come first, and may overlap the destinations. During a split call the
    sources stay readable, and the destinations are Seam's.
    """

    _kind = "sf"

    def __init__(
        self,
        ctx: Context,
        nroots: SupportsIndex,
        ranks: ArrayLike,
        indices: ArrayLike,
        leaves: ArrayLike | None = None,
        options: str | None = None,
    ) -> None:
        with held_context(ctx) as context:
            with on_fault(lambda: call("sf_create", context, 0, 0, None, None, None, None)):
                count, listed = read_integer(nroots, "nroots"), read_integers(indices, "indices")
                _check_shapes(ranks=ranks, indices=indices, leaves=leaves)
                roots = np.zeros(listed.size, REMOTE)
                roots["index"] = listed
                roots["rank"] = read_integers(ranks, "ranks", roots.size, np.int32)
                positions, text = _read_positions(leaves, roots.size), read_options(options)
            self._open(
                ctx._context, "sf_create", context, count, roots.size, positions, roots, text
            )
        self._measure(_count_positions(positions, roots.size))

    @classmethod
    def from_global(
        cls,
        ctx: Context,
        nroots: SupportsIndex,
        roots: ArrayLike,
        leaves: ArrayLike | None = None,
        options: str | None = None,
    ) -> "StarForest":
        """Collective. The roots are numbered globally: rank 0's `nroots` first, then rank 1's."""
        forest = cls.__new__(cls)
        with held_context(ctx) as context:
            with on_fault(lambda: call("sf_create_global", context, -1, 0, None, None, None, None)):
                count, listed = read_integer(nroots, "nroots"), read_integers(roots, "roots")
                _check_shapes(roots=roots, leaves=leaves)
                positions, text = _read_positions(leaves, listed.size), read_options(options)
            forest._open(
                ctx._context,
                "sf_create_global",
                context,
                count,
                listed.size,
                positions,
                listed,
                text,
            )
        forest._measure(_count_positions(positions, listed.size))
        return forest

    def expand(
        self, root_offsets: ArrayLike, options: str | None = None
    ) -> tuple["StarForest", Integers]:
        """Collective. A forest for entries of varying size, and the offsets of its leaves.

        Root r holds the values from `root_offsets[r]` up to `root_offsets[r + 1]`.
        """
        nroots, nleaves = self._sizes()
        negative = np.array([-1], np.int64)
        with self._held() as sf:
            with on_fault(lambda: call("sf_expand", sf, negative, None, None, None)):
                offsets = read_integers(root_offsets, "root_offsets", nroots + 1)
                leaf_offsets, text = np.empty(nleaves + 1, np.int64), read_options(options)
            forest = self._derive("sf_expand", sf, offsets, leaf_offsets, text)
        forest._measure(int(leaf_offsets[-1]))
        return forest, leaf_offsets

    def compose(self, lower: "StarForest", options: str | None = None) -> "StarForest":
        """Collective. Hangs the leaves of `lower`, whose roots are our leaves, from our roots."""
        with self._held() as sf:
            with on_fault(lambda: call("sf_compose", sf, None, None, None)):
                if not isinstance(lower, StarForest) or lower.closed:
                    raise TypeError(f"lower must be an open StarForest, not {lower!r}")
                text = read_options(options)
            forest = self._derive("sf_compose", sf, c_void_p(lower._pointer), text)
        return forest._measured()

    def invert(self, options: str | None = None) -> "StarForest":
        """Collective. Turns every edge round. A root with two leaves is an error."""
        with self._held() as sf:
            with on_fault(lambda: call("sf_invert", sf, None, None)):
                text = read_options(options)
            forest = self._derive("sf_invert", sf, text)
        return forest._measured()

    def restrict(
        self,
        roots: ArrayLike | None = None,
        leaves: ArrayLike | None = None,
        options: str | None = None,
    ) -> "StarForest":
        """Collective. Keeps the edges whose root and leaf position are both marked true."""
        positions = _count_positions(self.graph().leaves, 0)
        with self._held() as sf:
            with on_fault(lambda: call("sf_restrict", sf, None, None, None, None)):
                root_marks = _read_marks(roots, "roots", self._roots)
                leaf_marks, text = _read_marks(leaves, "leaves", positions), read_options(options)
            forest = self._derive("sf_restrict", sf, root_marks, leaf_marks, text)
        return forest._measured()

    def _derive(self, name: str, *arguments: object) -> "StarForest":
        forest = StarForest.__new__(StarForest)
        forest._open(self._context, name, *arguments)
        return forest

    def _measured(self) -> "StarForest":
        self._measure(_count_positions(self.graph().leaves, 0))
        return self

    def bcast(
        self, roots: Fields, leaves: Fields, op: AnyOp = Op.REPLACE, *, stream: int | None = None
    ) -> None:
        """Folds each root into its leaves. By default this is the ghost update."""
        self._exchange(BCAST, False, op, False, stream, roots, leaves)

    def bcast_begin(
        self, roots: Fields, leaves: Fields, op: AnyOp = Op.REPLACE, *, stream: int | None = None
    ) -> Request:
        return self._exchange(BCAST, True, op, False, stream, roots, leaves)

    def reduce(
        self, leaves: Fields, roots: Fields, op: AnyOp = Op.SUM, *, stream: int | None = None
    ) -> None:
        """Folds the leaves into their roots, whose old values take part."""
        self._exchange(REDUCE, False, op, False, stream, leaves, roots)

    def reduce_begin(
        self, leaves: Fields, roots: Fields, op: AnyOp = Op.SUM, *, stream: int | None = None
    ) -> Request:
        return self._exchange(REDUCE, True, op, False, stream, leaves, roots)

    def fetch_and_op(
        self,
        leaves: Fields,
        roots: Fields,
        fetched: Fields,
        op: AnyOp = Op.SUM,
        *,
        stream: int | None = None,
    ) -> None:
        """Reduces, and tells each leaf what its root held after the leaves before it."""
        self._exchange(FETCH_AND_OP, False, op, False, stream, leaves, roots, fetched)

    def fetch_and_op_begin(
        self,
        leaves: Fields,
        roots: Fields,
        fetched: Fields,
        op: AnyOp = Op.SUM,
        *,
        stream: int | None = None,
    ) -> Request:
        return self._exchange(FETCH_AND_OP, True, op, False, stream, leaves, roots, fetched)

    def gather(self, leaves: Fields, gathered: Fields, *, stream: int | None = None) -> None:
        """Copies the leaves to their roots' ranks: root by root, then by rank, then as listed."""
        self._exchange(GATHER, False, _REPLACE, False, stream, leaves, gathered)

    def gather_begin(
        self, leaves: Fields, gathered: Fields, *, stream: int | None = None
    ) -> Request:
        return self._exchange(GATHER, True, _REPLACE, False, stream, leaves, gathered)

    def scatter(self, gathered: Fields, leaves: Fields, *, stream: int | None = None) -> None:
        """The reverse of `gather`."""
        self._exchange(SCATTER, False, _REPLACE, False, stream, gathered, leaves)

    def scatter_begin(
        self, gathered: Fields, leaves: Fields, *, stream: int | None = None
    ) -> Request:
        return self._exchange(SCATTER, True, _REPLACE, False, stream, gathered, leaves)

    def _measure(self, positions: int) -> None:
        """Notes how long its arrays must be, for the checks of shape.c."""
        self._entries, self._roots = positions, self._sizes()[0]
        ranks = [self._context.rank, *self.info().peers]
        self._gathered = sum(self._count_roots_of(c_int(rank)) for rank in ranks)

    def _count_roots_of(self, rank: c_int) -> int:
        count = c_int64()
        self._call("roots_of", rank, byref(count), None)
        return count.value

    def _sizes(self) -> tuple[int, int]:
        nroots, nleaves = c_int64(), c_int64()
        self._call("graph", byref(nroots), byref(nleaves), None, None)
        return nroots.value, nleaves.value

    def graph(self) -> Graph:
        """The graph as it was listed."""
        nroots, nleaves = self._sizes()
        leaves, roots = np.empty(nleaves, np.int64), np.empty(nleaves, REMOTE)
        self._call("graph", None, None, leaves, roots)
        return Graph(nroots, roots["rank"].copy(), roots["index"].copy(), leaves)

    def degrees(self) -> Integers:
        """The number of leaves, on all ranks, that hang from each root."""
        degrees = np.empty(self._sizes()[0], np.int64)
        self._call("degrees", degrees)
        return degrees

    def roots_of(self, rank: int) -> Integers:
        """The roots here that the leaves of `rank` hang from, as that rank listed them."""
        peer = c_int(rank)
        if peer.value != rank:
            raise ArgumentError(f"{rank} is no rank")
        roots = np.empty(self._count_roots_of(peer), np.int64)
        self._call("roots_of", peer, byref(c_int64()), roots)
        return roots
