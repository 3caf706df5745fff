"""Asks the GPU after each test whether a kernel has failed. It never loads or starts a driver.

A kernel runs on after its launch, so its fault would otherwise be met by a later test, or by none.
"""

from __future__ import annotations

import _thread
import os
import sys
from collections.abc import Callable
from ctypes import CDLL, byref, c_char_p, c_int, c_uint, c_void_p
from os import getpid, listdir, readlink
from time import CLOCK_MONOTONIC, clock_gettime
from typing import Any

# The errors after which a context is of no more use. HIP has CUDA's numbers.
STICKY = {700, 710, 714, 715, 716, 717, 718, 719}

# The wait is limited, since a kernel may be meant to outlive its test.
WAIT_SECONDS = 10

# A test quicker than this cannot have started a driver, so there is no need to look for one again.
LEAST_START_SECONDS = 0.02

EVENT_WITHOUT_TIMING = 2

real_open = open


def loaded(name: str) -> CDLL | None:
    try:
        return CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def all_is_well() -> str:
    return ""


class Cuda:
    def __init__(self) -> None:
        self.driver: CDLL | None = None

    def check(self) -> Callable[[], str] | None:
        """What another thread can call to wait for the kernels and get their error; None if there can be none."""
        driver = self.driver = self.driver or loaded("libcuda.so.1")
        count = c_int()
        if driver is None or driver.cuDeviceGetCount(byref(count)) != 0:
            return None
        current = c_void_p()
        driver.cuCtxGetCurrent(byref(current))
        # Waking a thread takes longer than many a test. This function came with driver 555.
        if hasattr(driver, "cuCtxRecordEvent") and not any(self.statuses(driver, current, count.value, self.poll)):
            return all_is_well
        return lambda: self.wait(driver, current, count.value)

    def poll(self, driver: CDLL, context: c_void_p) -> int:
        """0 if all the context's work has ended well. It does not wait."""
        event = c_void_p()
        status: int = driver.cuEventCreate(byref(event), EVENT_WITHOUT_TIMING)
        if status == 0:
            status = driver.cuCtxRecordEvent(context, event) or driver.cuEventQuery(event)
            driver.cuEventDestroy_v2(event)
        return status

    def statuses(self, driver: CDLL, current: c_void_p, count: int, ask: Callable[[CDLL, c_void_p], int]) -> list[int]:
        """Asks the tests' current context and each device's primary one. The thread's own context stays."""
        own = c_void_p()
        driver.cuCtxGetCurrent(byref(own))
        statuses = []
        seen = set()
        for device in range(count):
            flags, active, context = c_uint(), c_int(), c_void_p()
            driver.cuDevicePrimaryCtxGetState(device, byref(flags), byref(active))
            if active.value:
                statuses.append(driver.cuDevicePrimaryCtxRetain(byref(context), device))
            if active.value and statuses[-1] == 0:
                statuses.append(driver.cuCtxSetCurrent(context) or ask(driver, context))
                seen.add(context.value)
                driver.cuDevicePrimaryCtxRelease_v2(device)
        if current.value and current.value not in seen:
            statuses.append(driver.cuCtxSetCurrent(current) or ask(driver, current))
        driver.cuCtxSetCurrent(own)
        return statuses

    def wait(self, driver: CDLL, current: c_void_p, count: int) -> str:
        for status in STICKY.intersection(self.statuses(driver, current, count, lambda *_: driver.cuCtxSynchronize())):
            text = c_char_p()
            driver.cuGetErrorString(status, byref(text))
            return f"{(text.value or b'').decode()} (CUDA error {status})"
        return ""


class Hip:
    def __init__(self) -> None:
        self.runtime: CDLL | None = None

    def check(self) -> Callable[[], str] | None:
        """Calls the runtime only once it has started, as its open device file shows, since any call would start it."""
        runtime = self.runtime = self.runtime or (self.find() if self.has_started() else None)
        device = c_int()
        if runtime is None or runtime.hipGetDevice(byref(device)) != 0:
            return None
        return lambda: self.wait(runtime, device.value)

    def has_started(self) -> bool:
        for number in listdir("/proc/self/fd"):
            try:
                if readlink("/proc/self/fd/" + number).endswith("/dev/kfd"):
                    return True
            except OSError:
                continue
        return False

    def find(self) -> CDLL | None:
        """Its file's name has ROCm's version."""
        with real_open("/proc/self/maps", errors="surrogateescape") as maps:
            files = [line.split(None, 5)[-1].rstrip("\n") for line in maps if "/libamdhip64" in line]
        return loaded(files[0]) if files else None

    def wait(self, runtime: CDLL, device: int) -> str:
        status = runtime.hipSetDevice(device) or runtime.hipDeviceSynchronize()
        runtime.hipGetErrorString.restype = c_char_p
        return f"{runtime.hipGetErrorString(status).decode()} (HIP error {status})" if status in STICKY else ""


class Waiter:
    """A thread that waits for the GPU, so that the tests' thread keeps its context and can time out. `threading` does not list it."""

    def __init__(self) -> None:
        self.asked = _thread.allocate_lock()
        self.answered = _thread.allocate_lock()
        self.asked.acquire()
        self.answered.acquire()
        self.question: Callable[[], str] = str
        self.answer: str | None = None
        self.busy = False
        _thread.start_new_thread(self.serve, ())

    def serve(self) -> None:
        while self.asked.acquire():
            try:
                self.answer = self.question()
            except AttributeError:
                # The library is a stub, or too old to have a function.
                self.answer = None
            self.answered.release()

    def ask(self, question: Callable[[], str]) -> str | None:
        """None if there is no answer in time."""
        if self.busy and not self.answered.acquire(False):
            return None
        self.question = question
        self.asked.release()
        self.busy = not self.answered.acquire(True, WAIT_SECONDS)
        return None if self.busy else self.answer


class GpuCheck:
    """The pytest plug-in."""

    def __init__(self, vendor: str) -> None:
        self.gpu = Hip() if vendor == "AMD" else Cuda()
        self.pid = getpid()
        self.waiter: Waiter | None = None
        self.was_sound = True
        self.session: Any = None
        self.next_look = 0.0

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when != "teardown" or clock_gettime(CLOCK_MONOTONIC) < self.next_look or getpid() != self.pid:
            return
        try:
            question = self.gpu.check()
        except (AttributeError, OSError):
            return
        if question is None:
            self.next_look = clock_gettime(CLOCK_MONOTONIC) + LEAST_START_SECONDS
            return
        if question is all_is_well:
            self.was_sound = True
            return
        self.waiter = self.waiter or Waiter()
        error = self.waiter.ask(question)
        if error:
            # StickyErrors.java knows the first of these texts.
            report.longrepr = ("the GPU failed during this test: " if self.was_sound else "the GPU has failed: ") + error
            report.outcome = "failed"
            report.gpu_failed = True
            vars(report).pop("wasxfail", None)
            if self.was_sound:
                self.session.shouldfail = "stopping, since this process can no longer use the GPU"
        self.was_sound = error == ""


class WithoutCupyPool:
    """The pytest plug-in for a sanitizer, which cannot see an overrun within one of the pool's blocks."""

    def __init__(self) -> None:
        self.done = False

    def pytest_runtest_setup(self) -> None:
        if not self.done and "cupy.cuda" in sys.modules:
            sys.modules["cupy.cuda"].set_allocator(None)
            self.done = True
