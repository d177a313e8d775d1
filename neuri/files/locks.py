"""File locks, which some file systems lack."""

import errno
import fcntl
from typing import IO, Any

# From NFS without its lock daemon, Lustre mounted without `flock`, and some FUSE mounts.
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def lock_if_supported(file: IO[Any] | int, operation: int = fcntl.LOCK_EX) -> bool:
    """As `fcntl.flock`, but returns False if the file system has no locks."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        return False
    return True
