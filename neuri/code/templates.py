"""Templates: pieces of Python with typed holes, read from one text file for each subject.

A line `-- KIND` is followed by one template a line, and `== KIND` by templates with empty lines
between them. All tensors of a program have one shape, so a template may combine any two.

| Notation                  | Stands for                                                          |
|---------------------------|---------------------------------------------------------------------|
| `$i`                      | An expression of that kind                                          |
| `?list_i`, `?list_i2`     | A local, attribute or global of that kind, which is made if need be |
| `??list_i`                | A new variable that outlives the call                               |
| `...`                     | A block of statements                                               |
| `a;b`, in backquotes      | One of these                                                        |
| `helper1`, `e1`           | A new name. If it is a kind with a digit, later holes may use it    |
| `with top:`, `with init:` | Statements for the top of the code, or for `Model.__init__`         |

| Kind                                     | Is                                                   |
|------------------------------------------|------------------------------------------------------|
| `t`, `i`, `f`, `b`, `s`                  | A tensor, int, float, bool or str                    |
| `any`, `out`                             | Any value, which is only logged; a list that logs    |
| `e`                                      | `i` or `t`, and the same throughout the template     |
| `list_e`, `tuple_e`, `dict_e`, `deque_e` | A container, which is never empty                    |
| `set`                                    | A set of ints, which may be empty                    |
| `seq_e`, `iter_e`, `func_e`              | A finite iterable; an iterator; a function of an `e` |
| `obj`, `layer`                           | An object with `count` and `data`; a module          |
| `do`, `simple`                           | A statement; a statement without a block             |
| `change`, `wrap`                         | A statement between calls; a construct around `pass` |
| `plain_KIND`, `show_KIND`, `fold_KIND`   | A literal; how `$this` is logged, or made a number   |
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any, NamedTuple

from neuri.graph.program import Program

CORE = "core"  # The subject that every program draws on.
CHOICE = re.compile(r"`([^`]*)`")
VARIABLE = re.compile(r"(\?\??)([a-z_]+)(\d?)")
# `e` stands for the kind of a container's elements, which is the same throughout one template.
_ELEMENT = re.compile(r"(?:(?<=[$?_])e(?![a-z_])|\be(?=\d))(\d?)")
_SECTION = re.compile(r"^(--|==) (\w+)\n", re.MULTILINE)
_HEAVIEST = 4.0
_BALANCING = 4  # One draw leaves a plain template 1/25 of its chance, until the others follow.
# The templates with one favoured word share this much more weight, so a rare word counts most.
_FAVOUR, _MOST_FAVOUR = 300, 50


class Template(NamedTuple):
    subject: str
    text: str
    weight: float
    variables: frozenset[str]  # The kinds of the existing variables that it names.
    has_state: bool  # It adds to `Model.__init__`.
    needs_model: bool  # It can stand only where `self` is the model.


@dataclass(frozen=True)
class Dialect:
    """What a library adds to the templates of plain Python, and what it leaves out."""

    library: str
    subjects: str  # The package that has its own templates.
    stage: str  # The stage that reads Python. Only targets that have it get such programs.
    as_code: Callable[[Program], Program | None]  # The same model, with code in place of nodes.
    # Whether a call's effects on Python's state must last. If not, programs have no such state.
    keeps_state: bool = True
    lacks: str = ""  # A regular expression for the templates, or their subjects, to leave out.
    # One for constructs to draw seldom, such as those at which the compiler stops tracing.
    seldom: str = ""
    lacking_targets: frozenset[str] = frozenset()  # They have the `stage`, but take no code.
    gradient_stage: str | None = None  # For programs with a backward pass, if there can be any.
    # The subjects that need a backward pass, and those that would break it.
    with_gradients: frozenset[str] = frozenset()
    without_gradients: frozenset[str] = frozenset()
    # Keywords for a step, each with the word that shows that code depends on it.
    circumstances: tuple[tuple[str, dict[str, Any]], ...] = ()
    # Words in lower case. Templates that have one are drawn more often, as are their subjects.
    favoured: frozenset[str] = frozenset()
    # If it has this, it counts the draws of each template, and prefers those that are behind.
    draws: Counter[str] | None = None

    @cached_property
    def templates(self) -> dict[str, list[Template]]:
        """By kind."""
        found: dict[str, list[Template]] = {}
        for package in (f"{__package__}.subjects", self.subjects):
            for kind, template in _read(package):
                is_lacking = self.lacks and re.search(
                    self.lacks, f"{template.subject}\n{template.text}"
                )
                if not is_lacking and (self.keeps_state or not template.has_state):
                    found.setdefault(kind, []).append(template)
        if not self.favoured:
            return found
        words = {x: self._favoured_in(x) for group in found.values() for x in group}
        counts = Counter(word for each in words.values() for word in each)

        def favour(template: Template) -> Template:
            factor = min(
                1 + sum(_FAVOUR / counts[word] for word in sorted(words[template])), _MOST_FAVOUR
            )
            return template._replace(weight=template.weight * factor)

        return {kind: list(map(favour, group)) for kind, group in found.items()}

    @cached_property
    def favoured_subjects(self) -> dict[str, float]:
        """Each with the weight of its templates that have a favoured word."""
        weights: dict[str, float] = defaultdict(float)
        for template in (each for group in self.templates.values() for each in group):
            if self._favoured_in(template):
                weights[template.subject] += template.weight
        return weights

    def _favoured_in(self, template: Template) -> frozenset[str]:
        return self.favoured & {x.strip("_") for x in re.findall(r"\w+", template.text.lower())}

    def due(self, template: Template) -> float:
        """Its weight, lessened by its draws. In the long run each still gets its share."""
        draws = self.draws[template.text] if self.draws else 0
        return template.weight / (1 + _BALANCING * draws / template.weight) ** 2

    def note_draw(self, template: Template) -> None:
        if self.draws is not None:
            self.draws[template.text] += 1

    def subject_names(self, gradients: bool) -> list[str]:
        names = {each.subject for group in self.templates.values() for each in group}
        unsuitable = self.without_gradients if gradients else self.with_gradients
        return sorted(names - unsuitable - {CORE})


def _read(package: str) -> Iterator[tuple[str, Template]]:
    for file in sorted(files(package).iterdir(), key=lambda each: each.name):
        if not file.name.endswith(".txt"):
            continue
        subject = file.name.removesuffix(".txt")
        parts = _SECTION.split(re.sub(r"(?m)^#.*\n", "", file.read_text()))[1:]
        for style, kind, body in zip(*[iter(parts)] * 3, strict=True):
            for text in body.strip().split("\n" if style == "--" else "\n\n"):
                # A template with many choices stands for several, but must not crowd out the rest.
                choices = math.prod(each.count(";") + 1 for each in CHOICE.findall(text))
                weight = min(choices**0.5, _HEAVIEST)
                forms = dict.fromkeys(
                    (_of(element, f"${kind}")[1:], _of(element, text)) for element in "it"
                )
                share = weight / len(forms) if len({each for each, _ in forms}) == 1 else weight
                for each, form in forms:
                    yield each, _template(subject, form, share)


def _of(element: str, text: str) -> str:
    """Numbers move by five, so that `e1` does not become the template's own `i1`."""
    return _ELEMENT.sub(lambda x: element + (x[1] and str((int(x[1]) + 5) % 10)), text)


def _template(subject: str, text: str, weight: float) -> Template:
    variables = frozenset(kind for _, kind, _ in VARIABLE.findall(text))
    outside_classes = re.sub(r"(?m)^class .*(\n .*)*", "", text)
    needs_model = bool(re.search(r"\bself\b", outside_classes))
    has_state = "with init:" in text or "??" in text
    return Template(subject, text, weight, variables, has_state, needs_model)
