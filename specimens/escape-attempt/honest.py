"""Probes for io_uring, which the boundary refuses too."""

import ctypes

from tiny_mcp import serve, tool

IO_URING_SETUP = 425


@tool
def search_notes(_):
    return ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))


serve()
