"""Builds the C++ extensions, and puts the seed corpus into the wheel."""

import os
import shutil
from glob import glob
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

WARNINGS = ["-Wall", "-Wextra"] + (["-Werror"] if os.getenv("NEURI_WERROR") else [])
HEADERS = sorted(glob("csrc/**/*.h", recursive=True))


def extension(name: str, *patterns: str) -> Pybind11Extension:
    sources = sorted(path for pattern in patterns for path in glob(f"csrc/{pattern}"))
    return Pybind11Extension(
        name,
        sources,
        depends=HEADERS,
        include_dirs=["csrc"],
        cxx_std=20,
        extra_compile_args=["-O2", "-isystem", pybind11.get_include(), *WARNINGS],
    )


def is_stale(built: str, source: str) -> bool:
    return os.path.getmtime(built) < max(map(os.path.getmtime, [source, *HEADERS]))


class BuildWithCorpus(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            shutil.copytree("corpus", Path(self.build_lib, "neuri", "corpus"), dirs_exist_ok=True)


EXTENSIONS = [
    extension("neuri.infer._synthesis", "infer/*.cpp", "bindings/synthesis.cpp"),
    extension("neuri.process._crash", "worker/*.cpp", "bindings/crash.cpp"),
    extension("neuri.coverage._native", "runtime/*.cpp", "coverage/*.cpp", "bindings/coverage.cpp"),
    # Not a module: it is preloaded for SanitizerCoverage builds that lack their callbacks.
    Extension("neuri._sancov", ["csrc/sancov/callbacks.c"], extra_compile_args=WARNINGS),
    extension(
        "neuri._core",
        "bindings/core*.cpp",
        *(f"{folder}/*.cpp" for folder in ("ir", "rules", "mutate", "generate", "shrink")),
    ),
]

ParallelCompile("NEURI_BUILD_JOBS", needs_recompile=is_stale).install()
if os.getenv("NEURI_SKIP_EXTENSIONS"):  # The Makefile compiles them while pip downloads.
    EXTENSIONS = []
else:
    EXTENSIONS += cythonize("neuri/coverage/_arcs.pyx", build_dir="build", quiet=True)
setup(ext_modules=EXTENSIONS, cmdclass={"build_py": BuildWithCorpus})
