"""On the device that SEAM_TEST_DEVICE names. The protocols carry its handles, whatever they are."""

import ctypes
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import seam
from mpi4py import MPI
from ring import GIVEN, SUMS, OnlyDLPack

KIND = os.environ.get("SEAM_TEST_DEVICE", "opencl")
SCALE = "KERNEL { if (THREAD < 6) ((GLOBAL int *)m0)[THREAD] *= (int)NUMBER(1); }"


class CudaArray:
    def __init__(self, memory: int, **changes: Any) -> None:
        usual = {"version": 3, "data": (memory, False), "shape": (4,), "typestr": "<i4"}
        self.__cuda_array_interface__ = usual | changes


class DeviceTensor(OnlyDLPack):
    """NumPy writes the capsule, and never touches the memory."""

    def __init__(self, memory: int) -> None:
        super().__init__(np.ctypeslib.as_array((ctypes.c_int32 * 4).from_address(memory)))
        self.ordered_before: list[int] = []

    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0  # CUDA

    def __dlpack__(self, **keywords: Any) -> Any:
        self.ordered_before.append(keywords.pop("stream"))
        return super().__dlpack__(**keywords)


@pytest.fixture(scope="module")
def ctx() -> Iterator[seam.Context]:
    try:
        context = seam.Context(options=f"device={KIND} tune=off")
    except seam.UnavailableError as reason:
        pytest.skip(str(reason))
    with context:
        yield context


@pytest.fixture
def memory(ctx: seam.Context) -> Iterator[int]:
    """Holds GIVEN twice."""
    handle = ctx.device().allocate(32)
    ctx.device().write(handle, np.array([GIVEN, GIVEN], np.int32))
    yield handle
    ctx.device().free(handle)


def contents(ctx: seam.Context, memory: int) -> list[int]:
    values = np.empty(8, np.int32)
    ctx.device().read(memory, values)
    return list(values)


def test_exchanges_by_handle(ctx: seam.Context, gs: seam.GatherScatter, memory: int) -> None:
    device = ctx.device()
    ctx.set_stream(device.stream)
    gs.apply(seam.Field.on_device(memory, 4, np.int32, offset=16))
    device.launch(SCALE, 1, [memory], [0, 2])
    device.synchronize()
    assert contents(ctx, memory) == [2, 4, 6, 8, 2 * SUMS[0], 10, 5, 4]
    assert device.kind == KIND and gs.info().device_bytes > 0


def test_reads_the_cuda_array_interface(
    ctx: seam.Context, gs: seam.GatherScatter, memory: int
) -> None:
    gs.begin(CudaArray(memory, shape=(4, 2), strides=(4, 16), stream=ctx.device().stream)).wait()
    assert contents(ctx, memory) == [*SUMS, *SUMS]


def test_asks_dlpack_to_order_its_work(
    ctx: seam.Context, gs: seam.GatherScatter, memory: int
) -> None:
    tensor, stream = DeviceTensor(memory), ctx.device().stream
    gs.apply(tensor, stream=stream)
    legacy_stream = 1
    assert tensor.ordered_before == [stream or legacy_stream]
    assert contents(ctx, memory) == [*SUMS, *GIVEN]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ([{"data": (64, True)}], "read-only"),
        ([{"strides": (8,)}], "not contiguous"),
        ([{"mask": object()}], "has a mask"),
        ([{"stream": 1}, {"stream": 2}], "different streams"),
    ],
)
def test_refuses_a_device_array(
    gs: seam.GatherScatter, memory: int, arrays: list[dict[str, Any]], words: str
) -> None:
    with pytest.raises(seam.ArgumentError, match=words):
        gs.apply([CudaArray(memory, **changes) for changes in arrays])


def test_refuses_a_copy_that_would_overrun(ctx: seam.Context, memory: int) -> None:
    with pytest.raises(seam.ArgumentError, match="not contiguous"):
        ctx.device().read(memory, np.ones(4)[::-1])
    with pytest.raises(seam.ArgumentError, match="read-only"):
        ctx.device().read(memory, np.frombuffer(bytes(8)))


def test_reduces_in_a_device_window(ctx: seam.Context) -> None:
    device, values = ctx.device(), np.arange(4, dtype=np.int32)
    with pytest.raises(seam.ArgumentError, match="nbytes"):
        device.window_allocate(1.5)  # type: ignore[arg-type]
    window = device.window_allocate(values.nbytes)
    device.write(window, values)
    ctx.allreduce(CudaArray(window))
    device.read(window, values)
    assert values.tolist() == [i * MPI.COMM_WORLD.size for i in range(4)]
    ctx.check()
    device.window_free(window)
