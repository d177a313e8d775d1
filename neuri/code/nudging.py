"""Changes a program's small numbers a little, so that it mostly takes the same branches."""

import re
from collections.abc import Collection
from random import Random

_NUMBER = re.compile(r"(?<![\w.'])[1-9](?![\w.'])")  # Never 0, with which a loop might not end.


def nudged(code: str, words: Collection[str], random: Random) -> str:
    """In the lines that have one of the words, which are in lower case, or else in any."""
    lines = code.split("\n")
    numbered = [at for at, line in enumerate(lines) if _NUMBER.search(line)]
    named = [at for at in numbered if any(word in lines[at].lower() for word in words)]

    def nudge(found: re.Match[str]) -> str:
        return str(max(int(found[0]) + random.choice((-1, 0, 0, 1, 2)), 1))

    for at in named or random.sample(numbered, min(len(numbered), 3)):
        lines[at] = _NUMBER.sub(nudge, lines[at])
    return "\n".join(lines)
