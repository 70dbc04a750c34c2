from typing import Any

import numpy as np
import pytest
import seam
from ring import CULPRIT, IDS, SIZE

VALUES = [1.0, 2.0, 2.0, 3.0]
SQUARE = 1 + 13 * SIZE


def test_counts_each_id_once(ctx: seam.Context) -> None:
    u, v, results = np.array(VALUES), np.full((2, 4), 2, np.float32).T, np.zeros(2)
    u.flags.writeable = False
    with seam.GatherScatter(ctx, IDS) as gs:
        assert gs.dot(u, u) == SQUARE
        assert gs.dot([u, v], [u, v], seam.Op.SUM_INVARIANT).tolist() == [SQUARE, 8 + 16 * SIZE]
        assert gs.dot([], []).size == 0
        gs.dot_begin([v, u], [v, u], results).wait()
    assert results.tolist() == [8 + 16 * SIZE, SQUARE]


@pytest.mark.parametrize(
    ("y", "results", "words"),
    [
        (np.ones(5), np.zeros(1), "shape"),
        (np.ones(4, np.float32), np.zeros(1), "f32"),
        (np.ones(4), np.zeros(2), "each pair"),
        (np.ones(4), np.zeros(1, np.float32), "float64"),
    ],
)
def test_a_bad_array_fails_everywhere(ctx: seam.Context, y: Any, results: Any, words: str) -> None:
    u = np.array(VALUES)
    with seam.GatherScatter(ctx, IDS) as gs:
        with pytest.raises(seam.ArgumentError if CULPRIT else seam.PeerError, match=words):
            gs.dot_begin(u, *((y, results) if CULPRIT else (u, np.zeros(1)))).wait()
        assert gs.dot(u, u) == SQUARE
