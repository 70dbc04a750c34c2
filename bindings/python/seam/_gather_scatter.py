"""Gather-scatter: entries with equal ids are combined, and every copy gets the result."""

from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._constants import GS, GS_DOT, AnyOp, Op
from ._context import Context, held_context
from ._core import Request
from ._forest import StarForest
from ._library import Integers, call, on_fault, read_integers, read_options
from ._plan import Array, Fields, Plan


class Numbering(NamedTuple):
    """A compact numbering of the ids. This rank owns `owned` numbers, from `first`."""

    numbers: Integers  # of each entry's id, or NO_ID
    first: int
    owned: int
    total: int


class GatherScatter(Plan):
    """A plan over this rank's `ids`, of any shape. Creation is collective.

    Ids run from 0 to 2**63 - 1, and NO_ID leaves an entry alone. In an array to exchange, the
    first axes hold exactly the entries, and any further axes hold an entry's components.
    """

    _kind = "gs"

    def __init__(self, ctx: Context, ids: ArrayLike, options: str | None = None) -> None:
        with held_context(ctx) as context:
            with on_fault(lambda: call("gs_create", context, 0, None, None, None)):
                shaped = np.asarray(ids)
                flat, text = read_integers(shaped, "ids"), read_options(options)
            self._open(ctx._context, "gs_create", context, flat.size, flat, text)
        self._entries = flat.size
        self._shape = shaped.shape

    def apply(
        self,
        fields: Fields,
        op: AnyOp = Op.SUM,
        *,
        transpose: bool = False,
        stream: int | None = None,
    ) -> None:
        """Combines an array, or a list of them, in place and with one message per peer."""
        self._exchange(GS, False, op, transpose, stream, fields)

    def begin(
        self,
        fields: Fields,
        op: AnyOp = Op.SUM,
        *,
        transpose: bool = False,
        stream: int | None = None,
    ) -> Request:
        """Begins `apply`. Until the wait you may write the entries that `shared` does not mark."""
        return self._exchange(GS, True, op, transpose, stream, fields)

    @overload
    def dot(self, x: Array, y: Array, op: AnyOp = ..., *, stream: int | None = ...) -> float: ...
    @overload
    def dot(
        self, x: Sequence[Array], y: Sequence[Array], op: AnyOp = ..., *, stream: int | None = ...
    ) -> NDArray[np.float64]: ...
    def dot(
        self, x: Fields, y: Fields, op: AnyOp = Op.SUM, *, stream: int | None = None
    ) -> float | NDArray[np.float64]:
        """The inner product over all ranks, which counts each id once, or those of two lists.

        It is one of the context's collectives. `op` is SUM or SUM_INVARIANT.
        """
        results = np.empty(len(x) if isinstance(x, (list, tuple)) else ())
        self._exchange(GS_DOT, False, op, False, stream, x, y, results)
        return results if results.ndim else float(results)

    def dot_begin(
        self,
        x: Fields,
        y: Fields,
        results: NDArray[np.float64],
        op: AnyOp = Op.SUM,
        *,
        stream: int | None = None,
    ) -> Request:
        """Begins `dot`. After the wait, `results` holds a value for each pair."""
        return self._exchange(GS_DOT, True, op, False, stream, x, y, results)

    def shared(self) -> NDArray[np.bool_]:
        """Whether each entry's id also lives on another rank, in the shape of the ids."""
        marks = np.empty(self._shape, np.bool_)
        self._call("shared", marks)
        return marks

    def multiplicity(self) -> Integers:
        """The number of entries, on all ranks, that have each entry's id."""
        counts = np.empty(self._shape, np.int64)
        self._call("multiplicity", counts)
        return counts

    def number(self) -> Numbering:
        """Collective. Each id's owner is the lowest rank that holds it."""
        numbers, summary = np.empty(self._shape, np.int64), np.empty(3, np.int64)
        self._call("number", numbers, summary)
        return Numbering(numbers, *summary.tolist())

    def forest(self, options: str | None = None) -> StarForest:
        """Collective. The forest whose roots are the ids owned here, and its leaves the entries.

        Its leaf arrays may have any shape that `apply` takes.
        """
        forest = StarForest.__new__(StarForest)
        with self._held() as gs:
            with on_fault(lambda: call("gs_forest", gs, None, None)):
                text = read_options(options)
            forest._open(self._context, "gs_forest", gs, text)
        forest._measure(self._entries)
        forest._shape = self._shape
        return forest
