"""Hints to glibc's allocator. Other allocators lack these calls, and go without."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """For a bulk job: each batch's arrays would otherwise go back to the system, and be faulted in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, such as an earlier model, so a process would seem to leak."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
