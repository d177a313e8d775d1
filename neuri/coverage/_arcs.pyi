"""The part of the Python tracer that runs at every branch."""

from mmap import mmap

class Recorder:
    recording: bool

    def __init__(self, shared: mmap | None = None) -> None:
        """With `shared`, each arc sets its byte there at once, and there is nothing to drain."""
    def drain(self) -> list[int]:
        """The arcs taken since the last call, numbered from the start of the Python sites."""

class Marks(frozenset[int]):
    """A constant of each instrumented function in a file. `n in marks` records the file's arc n.

    It is an empty frozenset so that a compiler of bytecode, such as Dynamo, sees a test that is
    always false, with no side effect and nothing to guard, and folds it away.
    """

    @staticmethod
    def of(recorder: Recorder, first_site: int, count: int) -> Marks: ...
