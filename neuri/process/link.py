"""Pickled messages over a private socket pair."""

import pickle
import select
import socket
import struct
import traceback
from dataclasses import dataclass
from typing import Any

from neuri.errors import UserError

_LENGTH = struct.Struct("Q")


class RemoteError(Exception):
    """A bug of ours in a fork server or a worker."""


@dataclass(frozen=True)
class Raised:
    """An exception on its way to the coordinator, as text, since not all of them unpickle."""

    text: str
    by_user: bool

    @staticmethod
    def of(error: BaseException) -> "Raised":
        if isinstance(error, UserError):
            return Raised(str(error), by_user=True)
        return Raised("".join(traceback.format_exception(error)), by_user=False)

    def exception(self) -> Exception:
        return UserError(self.text) if self.by_user else RemoteError(self.text)


class Link:
    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self.unsent = bytearray()
        self._poller = select.poll()
        self._poller.register(end, select.POLLIN)

    def send(self, message: object, *, block: bool = True) -> None:
        """Queues a message and flushes. If the peer is gone, the next `receive` says so."""
        self.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL), block=block)

    def send_bytes(self, data: bytes, *, block: bool = True) -> None:
        self.unsent += _LENGTH.pack(len(data)) + data
        self.flush(block=block)

    def flush(self, *, block: bool) -> None:
        flags = socket.MSG_NOSIGNAL | (0 if block else socket.MSG_DONTWAIT)
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent, flags)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self.unsent.clear()

    def readable(self, timeout: float | None = 0) -> bool:
        return bool(self._poller.poll(None if timeout is None else timeout * 1000))

    def receive(self) -> Any:
        """Raises EOFError once the peer is gone, even in the middle of a message."""
        return pickle.loads(self.receive_bytes())

    def receive_bytes(self) -> bytearray:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return self._read(length)

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            try:
                count = self.socket.recv_into(rest)
            except ConnectionError:
                count = 0
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data
