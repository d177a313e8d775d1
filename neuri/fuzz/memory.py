"""Files that the processes of a campaign map, and that end with its coordinator."""

import os
import shutil
import tempfile
from pathlib import Path

from neuri.coverage import SiteSet
from neuri.process.libc import memory_file


class SharedMemory:
    """The files are in memory. On disk they would outlive a kill, and a full disk is fatal."""

    def __init__(self) -> None:
        self._descriptors: list[int] = []

    def file(self, name: str) -> Path:
        """An empty file, which other processes open by this path."""
        self._descriptors.append(memory_file(f"neuri-{name}"))
        return Path(f"/proc/{os.getpid()}/fd/{self._descriptors[-1]}")

    def site_set(self, native_sites: int) -> SiteSet:
        with tempfile.TemporaryDirectory(prefix="neuri-") as folder:
            SiteSet.create(Path(folder, "empty"), native_sites)
            return SiteSet(Path(shutil.copyfile(Path(folder, "empty"), self.file("sites"))))

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
