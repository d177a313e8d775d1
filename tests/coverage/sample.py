"""The small library of sample.cpp, compiled and loaded."""

import ctypes
import functools
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

needs_traps = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs Linux on x86-64"
)


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="neuri-sample-")


@functools.cache
def compiled(*flags):
    path = Path(_folder().name, f"libsample{len(os.listdir(_folder().name))}.so")
    source = Path(__file__).with_name("sample.cpp")
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-pthread", "-Wl,--build-id", *flags]
    subprocess.run([*compiler, *options, source, "-o", path], check=True)
    return path


def loaded(*flags):
    return ctypes.CDLL(str(compiled(*flags)))


@functools.cache
def symbols(*flags):
    with compiled(*flags).open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        return {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}


def labels(*flags):
    """The name of each marked site, by address."""
    marked = symbols(*flags).items()
    return {address: name[5:] for name, address in marked if name.startswith("site_")}
