from collections.abc import Callable
from typing import Literal, final, overload

COMM_WORLD: int  # the handle, in the MPI that Seam was built with

def connect(
    field: type, failure: Callable[[int, bytes], Exception], read_op: Callable[[object], int], /
) -> None: ...

class Handle:
    _pointer: int
    _entries: int
    _roots: int
    _gathered: int
    _shape: tuple[int, ...]
    # After `split` come the operation, whether to transpose, the stream and the lists of fields.
    @overload
    def _exchange(self, kind: int, split: Literal[False], /, *arguments: object) -> None: ...
    @overload
    def _exchange(self, kind: int, split: Literal[True], /, *arguments: object) -> Request: ...
    def _lock(self) -> int: ...
    def _unlock(self) -> None: ...
    def _forget(self) -> None: ...

@final
class Request:
    """A split call in flight. Leaving a `with` block waits for it."""

    def wait(self) -> None:
        """Ends the call, and raises its failure. Does nothing the second time."""
    def test(self) -> bool:
        """Makes progress, and says whether `wait` would find all its messages."""
    def advance(self, end: int, /) -> None:
        """Says that a gather-scatter's first `end` entries are final, so Seam may combine them."""
    def __enter__(self) -> Request: ...
    def __exit__(self, *exception: object) -> None: ...
