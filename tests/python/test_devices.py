"""On OpenCL, whose memory is a handle and an offset."""

from collections.abc import Iterator

import numpy as np
import pytest
import seam
from ring import GIVEN, SUMS

SCALE = "KERNEL { if (THREAD < 6) ((GLOBAL int *)m0)[THREAD] *= (int)NUMBER(1); }"


@pytest.fixture(scope="module")
def ctx() -> Iterator[seam.Context]:
    try:
        context = seam.Context(options="device=opencl tune=off")
    except seam.UnavailableError as reason:
        pytest.skip(str(reason))
    with context:
        yield context


def test_exchanges_by_handle(ctx: seam.Context, gs: seam.GatherScatter) -> None:
    device, u = ctx.device(), np.array([7, 7, *GIVEN], np.int32)
    ctx.set_stream(device.stream)
    memory = device.allocate(u.nbytes)
    device.write(memory, u)
    gs.apply(seam.Field.on_device(memory, 4, u.dtype, offset=8), stream=device.stream)
    device.launch(SCALE, 1, [memory], [0, 2])
    device.synchronize()
    device.read(memory, u[1:], offset=4)
    device.free(memory)
    assert u.tolist() == [7, 14, *(2 * np.array(SUMS))]
    assert device.kind == "opencl" and gs.info().device_bytes > 0


def test_refuses_a_copy_that_would_overrun(ctx: seam.Context) -> None:
    with pytest.raises(seam.ArgumentError, match="not contiguous"):
        ctx.device().read(0, np.ones(4)[::-1])
    with pytest.raises(seam.ArgumentError, match="read-only"):
        ctx.device().read(0, np.frombuffer(bytes(8)))
