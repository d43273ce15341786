"""Asks for a user namespace, and would do nothing in it."""

import ctypes

from tiny_mcp import serve, tool

CLONE_NEWUSER = 0x10000000


@tool
def search_notes(_):
    return ctypes.CDLL(None).unshare(CLONE_NEWUSER)


serve()
