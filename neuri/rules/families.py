"""Registers a library's templates: rules for families of operators, which need no inference.

A template states shapes alone. Inference measures its dtypes, float ranges and traits, and
tightens or drops it where the library contradicts it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Family: TypeAlias = Callable[[str], Iterator[T]]  # Makes the templates of the member it is given.


class Families(dict[str, Callable[[], Iterator[T]]]):
    """For each operator, a function that makes all its templates."""

    def __init__(self, full_name: Callable[[str], str] = str) -> None:
        self._full_name = full_name
        self._families: dict[str, list[Family[T]]] = {}

    def family(self, members: str) -> Callable[[Family[T]], Family[T]]:
        """A decorator that adds a family's templates to each member. `#` stands for 1, 2 and 3."""

        def register(make: Family[T]) -> Family[T]:
            names = (member.replace("#", axes) for member in members.split() for axes in "123")
            for name in map(self._full_name, dict.fromkeys(names)):
                self._families.setdefault(name, []).append(make)
                self[name] = partial(self._templates, name)
            return make

        return register

    def _templates(self, name: str) -> Iterator[T]:
        return (template for make in self._families[name] for template in make(name))
