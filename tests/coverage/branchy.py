"""Every kind of arc, for the Python tracer's tests."""

import asyncio
import contextlib
import functools

calls = 0


def sign(x):
    """Its docstring must survive."""
    if x < 0:
        return -1
    elif x == 0:
        return 0
    return 1


def no_else(x):
    global calls
    if x:
        calls += 1


def search(items, wanted):
    for item in items:
        if item is None:
            continue
        if item == wanted:
            break
    else:
        return None
    return item


def countdown(n):
    while n > 2:
        n -= 1
    while True:
        n -= 1
        if (
            n < 0  # A condition of several lines.
            or n > 100
        ):
            return n


def guarded(fail):
    try:
        if fail:
            raise KeyError(fail)
        result = "fine"
    except KeyError:
        result = "caught"
    finally:
        no_else(False)
    with contextlib.nullcontext():
        if fail:
            result += "!"
    return result


def shape(value):
    match value:
        case 0:
            return "zero"
        case [first] if first:
            return "list"
    return "other"


def evens(n):
    @functools.cache
    def is_even(k):
        return k % 2 == 0

    for k in range(n):
        if is_even(k):
            yield k


def collect(n):
    async def numbers():
        for k in range(n):
            yield k

    async def total():
        result = 0
        async for k in numbers():
            result += k
        return result

    return asyncio.run(total())


class Box:
    @staticmethod
    def empty():
        """A docstring, and nothing else."""
