"""When contexts and plans end.

The library frees a released plan during a later collective call on its context. So the seam_ctx
has to stay until no rank has a plan on it, even if its `Context` is closed or collected.
"""

import functools
import warnings
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_void_p
from typing import Any, ClassVar, NoReturn, TypeVar

import numpy as np
from mpi4py import MPI

from . import _core
from ._constants import ALLREDUCE, Error, Op
from ._library import call

_Self = TypeVar("_Self", bound="Resource")

_IN_USE, _RAISING = 1, 2
_VOTE_BYTES = 7  # unlike any reduction of the user's, which a peer might be making instead


class Handle(_core.Handle):
    @contextmanager
    def _held(self) -> Iterator[c_void_p]:
        pointer = c_void_p(self._lock())
        try:
            yield pointer
        finally:
            self._unlock()


class SharedContext(Handle):
    """A seam_ctx, as its `Context`, its plans and its windows share it."""

    def __init__(self, pointer: int, comm: MPI.Comm) -> None:
        self._pointer, self._entries, self.rank = pointer, comm.size, comm.rank
        self.users: set[int] = set()  # the addresses of its open Context and plans
        self.windows: list[tuple[c_void_p, weakref.ref[Any]]] = []
        self.released: Handle | None = None  # its Context, which may have calls in flight
        self.closed = False  # by the user, on all ranks
        self.reports = False  # its options ask for its plans' reports
        self._votes: list[_core.Request] = []

    def in_use(self) -> bool:
        return bool(self.users) or any(block() is not None for _, block in self.windows)

    def free_windows(self) -> None:
        """Collective. Frees those that no rank refers to."""
        if not self.windows:
            return
        in_use = np.array([block() is not None for _, block in self.windows])
        self._exchange(ALLREDUCE, False, Op.LOR, False, None, in_use, in_use)
        self._end_votes()
        for i in np.flatnonzero(~in_use)[::-1]:
            with self._held() as ctx:
                call("window_free", ctx, byref(self.windows[i][0]))
            del self.windows[i]

    def _vote(self, mine: int) -> int:
        """Collective. The union of the ranks' votes, but one that is raising waits for nobody."""
        vote = np.full(_VOTE_BYTES, mine, np.uint8)
        self._votes.append(self._exchange(ALLREDUCE, True, Op.BOR, False, None, vote, vote))
        while self._votes and mine != _RAISING:
            self._votes.pop(0).wait()
        return int(vote[0])

    def _end_votes(self) -> None:
        while self._votes:
            with suppress(Error):
                self._votes.pop(0).wait()

    def print_reports(self, raising: bool) -> None:
        """Collective. Frees the released plans, which prints them, unless some rank is raising."""
        with suppress(Error):
            if not self._vote(_RAISING * raising):
                self._free_released_plans()

    def destroy_if_unused(self, raising: bool) -> None:
        """Collective, but a rank that is raising waits for nobody, and the context then stays."""
        try:
            votes = self._vote(_RAISING if raising else _IN_USE * self.in_use())
        except Error:  # the ranks are out of step, or MPI has ended
            votes = _RAISING if raising or self.windows else 0
        if not votes:
            self.destroy()
        elif votes == _IN_USE:
            self._end_calls()
            self.free_windows()
            self._free_released_plans()

    def _free_released_plans(self) -> None:
        """Any call that sets something up does that, and an empty window costs least."""
        with self._held() as ctx:
            call("window_allocate", ctx, 0, byref(c_void_p()))

    def _end_calls(self) -> None:
        if self.released:
            self.released._forget()

    def destroy(self) -> None:
        """Collective."""
        if not self._pointer:
            return
        try:
            with self._held() as ctx:
                call("ctx_destroy", byref(ctx))
        finally:
            self._end_calls()
            self._end_votes()
            self._forget()
            self.released = None


@functools.cache
def _key_of_contexts() -> int:
    return MPI.Comm.Create_keyval()


def replace_unused(comm: MPI.Comm, new: SharedContext) -> None:
    """Collective. Destroys the communicator's earlier contexts that no rank uses any more."""
    earlier: list[SharedContext] = comm.Get_attr(_key_of_contexts()) or []  # type: ignore[assignment]
    in_use = np.array([context.in_use() for context in earlier], bool)
    comm.Allreduce(MPI.IN_PLACE, in_use, MPI.LOR)
    comm.Set_attr(_key_of_contexts(), [*(earlier[i] for i in np.flatnonzero(in_use)), new])
    for i in np.flatnonzero(~in_use):
        with suppress(Error):  # nobody is left to tell
            earlier[i].destroy()


class Resource(Handle):
    """A context or a plan. Garbage collection releases it."""

    _kind: ClassVar[str]
    _context: SharedContext

    def _adopt(self, context: SharedContext, pointer: int) -> None:
        self._context, self._pointer = context, pointer
        context.users.add(pointer)

    def _call(self, name: str, *arguments: object) -> None:
        with self._held() as pointer:
            call(f"{self._kind}_{name}", pointer, *arguments)

    @property
    def address(self) -> int:
        """The pointer that the calls of seam.h take, for compiled code; 0 once closed."""
        return self._pointer

    @property
    def closed(self) -> bool:
        """Whether it is closed or released."""
        return not self._pointer

    @abstractmethod
    def release(self) -> None: ...

    def _leave_context(self, raising: bool) -> None:
        if self._context.closed and self._context._pointer:
            self._context.destroy_if_unused(raising)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        """Some ranks may be raising, and then none may wait for a collective destruction."""
        if not self.closed:
            self.release()
            self._leave_context(raising=kind is not None)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a seam.{type(self).__name__} cannot be copied or pickled")

    def __del__(self, warn: Callable[..., None] = warnings.warn) -> None:
        if self._pointer:
            self.release()
            warn(f"a seam.{type(self).__name__} was never closed", ResourceWarning, 2)
