"""Writes files so that neither a kill nor a mistyped path loses anything."""

from neuri.files.outputs import Output, merge_folder, move_aside, stamp, stamped
from neuri.files.whole import write_whole

__all__ = ["Output", "merge_folder", "move_aside", "stamp", "stamped", "write_whole"]
