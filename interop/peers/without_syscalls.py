"""Runs a command on what looks like a system without some calls, as a container's seccomp profile makes it.

Usage: without_syscalls.py unshare[,landlock] COMMAND...
"""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS: dict[str, int] = {"unshare": {"x86_64": 272, "aarch64": 97}[platform.machine()], "landlock": 444}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, FAIL = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER_MODE = 22, 38, 2


def refuse(names: list[str]) -> None:
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for name in names:
        steps += [(JUMP_IF_EQUAL, 0, 1, NUMBERS[name]), (RETURN, 0, 0, FAIL | errno.EPERM)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(PR_SET_SECCOMP, FILTER_MODE, program, 0, 0):
        sys.exit(os.strerror(ctypes.get_errno()))


refuse(sys.argv[1].split(","))
os.execvp(sys.argv[2], sys.argv[2:])
