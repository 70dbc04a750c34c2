"""As much of CuPy as ../gpu_arrays.py uses, on the stand-in driver."""

import ctypes
from types import SimpleNamespace

driver = ctypes.CDLL("libcuda.so.1")


def use(ordinal: int) -> None:
    context = ctypes.c_void_p()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0


class Array:
    def __init__(self, values: list[float]) -> None:
        self.count, self.size = len(values), ctypes.c_size_t(8 * len(values))
        self.memory, self.pinned = ctypes.c_void_p(), ctypes.c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(self.memory), self.size) == 0
        assert driver.cuMemHostAlloc(ctypes.byref(self.pinned), self.size, 0) == 0
        self.host = ctypes.cast(self.pinned, ctypes.POINTER(ctypes.c_double))
        for i, value in enumerate(values):
            self.host[i] = value
        assert driver.cuMemcpyHtoDAsync_v2(self.memory, self.pinned, self.size, None) == 0
        self.__cuda_array_interface__ = {
            "version": 3,
            "data": (self.memory.value, False),
            "shape": (self.count,),
            "typestr": "<f8",
        }

    def tolist(self) -> list[float]:
        assert driver.cuMemcpyDtoHAsync_v2(self.pinned, self.memory, self.size, None) == 0
        assert driver.cuCtxSynchronize() == 0
        return [self.host[i] for i in range(self.count)]

    def __del__(self) -> None:
        driver.cuMemFree_v2(self.memory)
        driver.cuMemFreeHost(self.pinned)


asarray = Array
cuda = SimpleNamespace(
    Device=lambda ordinal: SimpleNamespace(use=lambda: use(ordinal)),
    runtime=SimpleNamespace(getDeviceCount=lambda: 2),
)
