"""Makes text from files and libraries fit to show, and to post."""

import os
import re

# Controls other than tab and newline, overrides of the writing direction, and the lone surrogates
# that stand for a file name's undecodable bytes.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A slash that starts a path, also in a compiler's -I/usr/include, and not one in a/b or a URL.
_ROOT = re.compile(r"(?:file://|(?<=\s-[BILo])|(?<=\\[nt])|(?<![\w.~/<*)\]}-]))/(?=[\w.])")
_PATH_END = re.compile(r"[^\w.+@%~/-]")
_TRACEBACK_PATH = re.compile(r'(?<=File ")/[^"\n]+(?=")')
# What follows these is the same on every machine, and tells a maintainer which file is meant.
_PUBLIC_PART = re.compile(r".*/(?:(?:site|dist)-packages/|(?=python3\.\d+/|aten/src/))(.+)")
_HOME = re.compile(r"/(home|Users)/[^/]+")


def printable(text: str) -> str:
    r"""With `\x1b` and the like spelt out, since a terminal would obey them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def public(text: str) -> str:
    """Printable, and with each absolute path cut down to its name, or its place in a package."""
    text = _TRACEBACK_PATH.sub(lambda found: _shortened(found[0]), text)
    parts, done = [], 0
    while root := _ROOT.search(text, done):
        start = root.end() - 1
        path = _path_at(text, start)
        parts += [text[done : root.start()], _shortened(path)]
        done = start + len(path)
    return printable("".join([*parts, text[done:]]))


def _path_at(text: str, start: int) -> str:
    """A space or a bracket ends it, unless it is in the name of a folder that exists."""
    end = _plain_end(text, start)
    while (slash := text.find("/", end)) >= 0 and os.path.isdir(text[start:slash]):
        end = _plain_end(text, slash)
    return text[start:end]


def _plain_end(text: str, start: int) -> int:
    found = _PATH_END.search(text, start)
    return found.start() if found else len(text)


def _shortened(path: str) -> str:
    if inside := _PUBLIC_PART.fullmatch(path):
        return inside[1]
    bare = path.rstrip("/.")
    if _HOME.fullmatch(bare) or bare == os.path.expanduser("~"):
        return f"~{path.removeprefix(bare)}"
    folder = bare.rpartition("/")[0]
    # One part alone names nobody, and is seldom a path: TensorFlow's devices start with /job.
    return path.removeprefix(f"{folder}/") if folder else path
