"""Writes a graph as a Python model file. Each library adds its own syntax."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from neuri.errors import UserError
from neuri.graph import array_path
from neuri.graph.program import Node, Program, Source
from neuri.libraries.common import recipes, steps
from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.syntax import Speller, block, tuple_of


class Emitter(Protocol):
    """A library supplies `refusal` and the parts of the file. Derive from it for the rest."""

    helpers: tuple[str, ...]  # The modules whose functions a file carries, if it calls them.
    # How the emitted `array(shape, dtype, name)` reads a `.npy` file.
    read_array: str = "np.load({path}).reshape(shape).astype(dtype)"

    def refusal(self, program: Program) -> str | None: ...

    def header(self, program: Program, imports: list[str], code: str) -> list[str]:
        """The lines before `code`: the `imports`, then those that set up the library."""

    def model(self, program: Program) -> str: ...

    def before_inputs(self, program: Program, sources: Sequence[Source]) -> list[str]:
        """The statements that the expressions of `inputs` rely on."""
        return []

    def inputs(self, program: Program, sources: Sequence[Source]) -> dict[str, str]:
        """The name of each argument of the model, with the expression that makes it."""

    def main(self, program: Program) -> list[str]:
        """The statements that run the plan."""

    def script(self, program: Program) -> str:
        """The model file, with a main block that runs the plan. Its arrays must lie beside it."""
        main = block('if __name__ == "__main__":', self.main(program))
        return self.module_source(program, main, portable=True)

    def module_source(
        self,
        program: Program,
        main: str = "",
        *,
        portable: bool = False,
        imports: Iterable[str] = (),
        helpers: Iterable[str] = (),
    ) -> str:
        """The model, `example_inputs()` and the other `inputs_function`s, then the code `main`.

        Arrays are read from where they are now, or from beside the file if it is `portable`.
        `imports` are further import statements, and `helpers` further modules to carry from.
        """
        if problem := self.refusal(program):
            raise UserError(problem)
        makers = {"example_inputs": program.sources} | {
            inputs_function(program, index): steps.step_sources(program, step)
            for index, step in enumerate(program.plan)
        }
        parts = [self.model(program)]
        for function, sources in makers.items():
            made = self.inputs(program, sources)
            lines = self.before_inputs(program, sources)
            lines += [f"{name} = {expression}" for name, expression in made.items()]
            parts.append(block(f"def {function}():", [*lines, f"return {tuple_of([*made])}"]))
        parts += [main.strip("\n")] if main else []
        parts = helper_source("\n".join(parts), *self.helpers, *helpers) + parts
        if names := recipes.array_names(program):
            if portable:
                imports = [*imports, "from pathlib import Path"]
                path = "Path(__file__).with_name(name)"
            else:
                path = f"{ {name: str(array_path(name)) for name in names}!r}[name]"
            reading = f"return {self.read_array.format(path=path)}"
            parts.insert(0, block("def array(shape, dtype, name):", [reading]))
        header = self.header(program, list(dict.fromkeys(imports)), "\n".join(parts))
        return "\n\n\n".join(["\n".join(header), *parts]) + "\n"


def inputs_function(program: Program, step: int) -> str:
    """The name of the emitted function that makes the model's arguments for a step of the plan."""
    keywords = [steps.input_keywords(each) for each in program.plan]
    first = keywords.index(keywords[step])
    return f"inputs_of_call_{first + 1}" if keywords[step] else "example_inputs"


def name_outputs(node: Node, names: list[str], used: Collection[int]) -> list[str]:
    """Adds the node's outputs to `names`, and gives the targets to assign them to.

    An unused output becomes `_`, or is left out if no used one follows it.
    """
    numbers = range(len(names), len(names) + len(node.outputs))
    names += [f"t{number}" for number in numbers]
    targets = [names[number] if number in used else "_" for number in numbers]
    while targets and targets[-1] == "_":
        targets.pop()
    return targets


def unpacking(targets: list[str], call: str, packing: str, flatten: str) -> str:
    """The statement that assigns a call's first tensors to `targets`.

    `packing` is the API's word in `allowed.txt`, and the function `flatten` lists nested results.
    """
    count = len(targets)
    if not targets:
        return call
    if packing not in ("list", "nested") and count <= (returned := int(packing or 1)):
        return f"{', '.join(targets + ['_'] * (returned - count))} = {call}"
    sequence = call if packing == "list" else f"{flatten}({call})"
    return f"{', '.join(targets)} = {sequence}[{f':{count}' if count > 1 else 0}]"


def returning(program: Program, body: list[str], names: list[str], syntax: Speller) -> list[str]:
    """The statements of a model that runs `body` under the program's modes, and returns."""
    results = [names[index] for index in program.returns]
    if not program.modes:
        return [*body, f"return {results[0] if len(results) == 1 else tuple_of(results)}"]
    function, inputs = "body", ", ".join(name for name in names if name.startswith("x"))
    for name, args, kwargs in reversed(program.modes):
        function = f"{name}({', '.join(filter(None, [function, syntax.arguments(args, kwargs)]))})"
    inner = block(f"def body({inputs}):", [*body, f"return {tuple_of(results)}"])
    return [inner, "", f"return {function}({inputs})"]
