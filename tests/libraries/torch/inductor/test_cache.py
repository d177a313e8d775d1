"""The compile cache, as several processes and users share it."""

import os
import shutil

import pytest

from neuri.coverage.site_map import cache_folder
from neuri.errors import UserError
from neuri.libraries.torch.inductor.cache import hold_headers, scratch_folder


def test_only_abandoned_folders_are_removed(tmp_path):
    with scratch_folder(tmp_path) as used:
        abandoned, new = (shutil.copytree(used, used.with_name(name)) for name in ("1", "2"))
        for folder in (used, abandoned):
            os.utime(folder, (0, 0))
        with scratch_folder(tmp_path) as ours:  # As by the same process id in another container.
            assert set(used.parent.iterdir()) == {used, new, ours}
        assert used.exists()


def test_old_headers_are_removed_only_while_nobody_uses_any(tmp_path):
    with hold_headers(tmp_path):
        for age in range(8):
            (tmp_path / f"{age}.gch").touch()
            os.utime(tmp_path / f"{age}.gch", (0, 100 - age))
        hold_headers(tmp_path).close()
        assert len(list(tmp_path.glob("*.gch"))) == 8
    hold_headers(tmp_path).close()
    assert sorted(each.stem for each in tmp_path.glob("*.gch")) == list("012345")


def test_a_cache_that_cannot_be_written_is_a_matter_of_set_up(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="NEURI_CACHE"), scratch_folder(tmp_path / "file"):
        pass


def test_a_second_user_has_a_part_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path))
    assert cache_folder() == tmp_path
    second = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: second)
    assert cache_folder() == tmp_path / f"user-{second}"
