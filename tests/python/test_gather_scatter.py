import array
import copy
import ctypes
import itertools
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import GIVEN, IDS, RANK, SIZE, SUMS, OldDLPack, OnlyDLPack
from seam._constants import failure
from seam._library import library

NARROW = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", [*"dfeDFbBiIlLqQ", *NARROW])
@pytest.mark.parametrize("wrap", [lambda a: a, seam.Field], ids=["array", "field"])
def test_sums_every_numeric_dtype(gs: seam.GatherScatter, dtype: Any, wrap: Any) -> None:
    u = np.array(GIVEN, dtype)
    gs.apply(wrap(u))
    assert u.tolist() == SUMS


@pytest.mark.parametrize("dtype", "bBiIlL")
@pytest.mark.parametrize("wrap", [lambda a: a, seam.Field, OnlyDLPack])
def test_tells_signed_from_unsigned(gs: seam.GatherScatter, dtype: str, wrap: Any) -> None:
    u = np.array([0, 1, -1, 0]).astype(dtype)
    least = min(u[1:3].tolist())
    gs.apply(wrap(u), seam.Op.MIN)
    assert u[1] == u[2] == least


@pytest.mark.parametrize(
    ("op", "result"),
    [
        (MPI.SUM, 9),
        (MPI.PROD, 18),
        (MPI.MIN, 3),
        (MPI.MAX, 6),
        (MPI.REPLACE, 3),
        (MPI.LAND, 1),
        (MPI.LXOR, 0),
        (MPI.BAND, 2),
        (MPI.BOR, 7),
        (MPI.BXOR, 5),
    ],
)
def test_takes_the_operations_of_mpi(gs: seam.GatherScatter, op: MPI.Op, result: int) -> None:
    u = np.array([0, 6, 3, 0])
    gs.apply(u, op)
    assert u[1] == u[2] == result


def test_takes_truth_values(gs: seam.GatherScatter) -> None:
    mask = np.array([RANK == 0, False, True, False])
    gs.apply(mask, seam.Op.LOR)
    assert mask.tolist() == [True, True, True, False]


@pytest.mark.parametrize("members", ["f8,i4", "f4,i4", "i2,i4", "i4,i4", "i8,i4", "i8,i8"])
def test_takes_pairs(gs: seam.GatherScatter, members: str) -> None:
    pairs = np.array([(RANK, RANK), (-2, 20), (-3, 30), (4, 40)], np.dtype(members, align=True))
    gs.apply(pairs, seam.Op.MAXLOC)
    assert pairs["f1"].tolist() == [SIZE - 1, 20, 20, 40]


@pytest.mark.parametrize("dtype", ["S3", "i2", "M8[s]", "f8,i4"])
def test_replaces_records(gs: seam.GatherScatter, dtype: str) -> None:
    records = np.array(GIVEN).astype(dtype)
    expected = records[[0, 2, 2, 3]]
    gs.apply(records, seam.Op.REPLACE)
    assert (records == expected).all()


def test_a_field_can_name_its_type(gs: seam.GatherScatter) -> None:
    u = np.array(GIVEN, ml_dtypes.bfloat16)
    gs.apply(seam.Field(u.view(np.uint16), seam.Type.BF16))
    assert u.tolist() == SUMS


def test_a_copied_field_has_its_own_memory(gs: seam.GatherScatter) -> None:
    u = np.array(GIVEN)
    duplicate = copy.deepcopy(seam.Field(u))
    gs.apply(duplicate)
    assert (u.tolist(), np.asarray(duplicate.array).tolist()) == (GIVEN, SUMS)


def test_takes_any_buffer_and_dlpack(gs: seam.GatherScatter) -> None:
    plain, foreign = array.array("d", GIVEN), (ctypes.c_float * 4)(*GIVEN)
    new, old = np.array(GIVEN, np.complex64), np.array([GIVEN, GIVEN], np.int32)
    gs.apply([plain, foreign, OnlyDLPack(new), OldDLPack(old.T)])
    assert list(plain) == list(foreign) == new.tolist() == old[1].tolist() == SUMS


def test_trailing_axes_are_components(gs: seam.GatherScatter) -> None:
    scales = np.arange(6.0).reshape(2, 3)
    adjacent = np.multiply.outer(np.reshape(GIVEN, (2, 2)), scales)
    padded = np.array([[7, *GIVEN, 7], [8, *GIVEN, 8]])
    gs.apply((adjacent, padded[:, 1:5].T))
    assert (adjacent.reshape(4, 2, 3) == np.multiply.outer(SUMS, scales)).all()
    assert padded.tolist() == [[7, *SUMS, 7], [8, *SUMS, 8]]


def test_takes_long_and_empty_lists(gs: seam.GatherScatter) -> None:
    many = np.array([GIVEN] * 50)
    gs.apply(list(many))
    gs.apply([])
    assert many.tolist() == [SUMS] * 50


def test_splits_calls(gs: seam.GatherScatter) -> None:
    u, v = np.array([1.0, 0, 0, 0]), np.array(GIVEN)
    with gs.begin(u) as first:
        request = gs.begin(v, seam.Op.MAX)
        u[1:] = GIVEN[1:]
        first.advance(4)
        with pytest.raises(seam.ArgumentError):
            first.advance(5)
        while not request.test():
            pass
        request.wait()
        request.wait()
    assert (u.tolist(), v.tolist()) == (SUMS, [1, 3, 3, 4])


def test_answers_queries_in_the_shape_of_the_ids(ctx: seam.Context) -> None:
    ids = np.asfortranarray(np.reshape(IDS, (2, 2)), np.int32)
    with seam.GatherScatter(ctx, ids, "transport=mpi") as gs:
        assert gs.shared().tolist() == [[SIZE > 1, False], [False, False]]
        assert gs.multiplicity().tolist() == [[SIZE, 2], [2, 1]]
        numbers, *summary = gs.number()
        assert np.ravel(numbers).tolist() == IDS
        assert summary == ([0, 2, SIZE + 1] if RANK == 0 else [RANK + 1, 1, SIZE + 1])
        info = gs.info()
        assert info.entries == 4 and info.plan_bytes > 0
        assert info.peers == [r for r in range(SIZE) if r != RANK]
        assert info.sent == info.received == [1] * (SIZE - 1)
        assert [f.name for f in ctx.features(seam.Topic.ISAS) if f.selected] == [info.isa]
        assert gs.transport == "mpi"
        gs.check()


def test_assembles_through_a_forest(gs: seam.GatherScatter) -> None:
    assembled = np.zeros(gs.number().owned, int)
    with gs.forest() as sf:
        sf.reduce(np.array(GIVEN), assembled)
    assert assembled.tolist() == ([SIZE, 5] if RANK == 0 else [5])


@pytest.mark.parametrize("shape", [(2, 3, 4), (24,), (6, 4), (2, 12), (2, 1, 3, 2, 2)])
@pytest.mark.parametrize("components", [(), (3,)])
def test_a_plan_and_its_forest_take_the_same_shapes(
    ctx: seam.Context, shape: tuple[int, ...], components: tuple[int, ...]
) -> None:
    ids = np.arange(24).reshape(2, 3, 4) // 2
    u, v = np.ones((2, *shape, *components))
    with seam.GatherScatter(ctx, ids) as gs, gs.forest() as sf:
        assembled = np.zeros((gs.number().owned, *components))
        gs.apply(u)
        sf.reduce(v, assembled)
        sf.bcast(assembled, v)
    assert (u == 2 * SIZE).all() and (v == u).all()


@pytest.mark.parametrize("kind", ["gs", "sf"])
def test_tunes(request: pytest.FixtureRequest, kind: str) -> None:
    plan = request.getfixturevalue(kind)
    plan.tune(np.empty((4, 3), np.float32))
    tuning = plan.tuning()
    assert plan.transport in tuning.options
    assert (tuning.skipped is None) == (SIZE > 1)
    if SIZE > 1:
        assert tuning.entry_bytes == 12
        assert plan.transport in [c.transport for c in tuning.candidates if c.usable]
        assert all(c.seconds > 0 or c.reason for c in tuning.candidates)


def test_transposes_flagged_ids(ctx: seam.Context) -> None:
    u = np.array([1.0, 2.0])
    with seam.GatherScatter(ctx, [2**62 + RANK, -(2**62) - RANK], "ids=gslib") as gs:
        gs.apply(u, transpose=True)
    assert u.tolist() == [3, 2]


@pytest.mark.parametrize("points", [(), (2,)])
def test_an_empty_rank_agrees_on_the_components(ctx: seam.Context, points: tuple[int, ...]) -> None:
    ids = np.full((0 if RANK == 0 else 1, *points), 9)
    u = np.ones((*ids.shape, 3))
    with seam.GatherScatter(ctx, ids, "check=on") as gs:
        gs.tune(u)
        gs.apply(u)
    assert (u == (SIZE - 1) * ids.size).all()


def test_uses_the_given_communicator() -> None:
    u = np.array(GIVEN)
    with seam.Context(MPI.COMM_SELF) as ctx, seam.GatherScatter(ctx, IDS) as gs:
        gs.apply(u)
    assert u.tolist() == [1, 5, 5, 4]


@pytest.mark.parametrize(("members", "kind"), [(seam.Op, "op"), (seam.Type, "type")])
def test_constants_match_the_library(members: Any, kind: str) -> None:
    name = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)((f"seam_{kind}_name", library))
    assert [name(member).decode().upper() for member in members] == list(members.__members__)
    assert name(len(members) + 1) is None


def test_the_other_constants_match_the_header() -> None:
    header = (Path(__file__).parents[2] / "include/seam.h").read_text()
    assert "{ SEAM_" + ", SEAM_".join(seam.Topic.__members__) in header.replace(" = 1,", ",")
    assert f"SEAM_NO_ID ({seam.NO_ID})" in header
    assert f"SEAM_BLOCK_THREADS {seam.BLOCK_THREADS}\n" in header


def test_every_status_has_its_exception() -> None:
    name = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)(("seam_status_name", library))
    statuses = itertools.takewhile(name, itertools.count(1))
    assert {name(s).decode(): type(failure(s, b"")) for s in statuses} == {
        "SEAM_ERR_ARGUMENT": seam.ArgumentError,
        "SEAM_ERR_UNAVAILABLE": seam.UnavailableError,
        "SEAM_ERR_PEER": seam.PeerError,
        "SEAM_ERR_MEMORY": seam.OutOfMemoryError,
        "SEAM_ERR_MPI": seam.MPIError,
        "SEAM_ERR_STATE": seam.StateError,
        "SEAM_ERR_DEVICE": seam.DeviceError,
        "SEAM_ERR_TIMEOUT": seam.StallError,
    }
