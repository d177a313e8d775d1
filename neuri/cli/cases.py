"""What `check` and `reduce` share: reading the case that the user names."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.graph import Graph
    from neuri.libraries.common.library import Library
    from neuri.oracle import Case

FileArgument = Annotated[
    Path, typer.Argument(help="A graph file, or a Python model file, which is run.")
]
TargetOption = Annotated[str, typer.Option("--target", help="For example, torch.inductor.")]
DeviceOption = Annotated[str, typer.Option(help="cpu, or cuda to compare a GPU with it.")]
BackwardFlag = Annotated[bool, typer.Option("--backward", help="Compare gradients too.")]

# The model is the user's own, so the limit only keeps a runaway one from taking the machine.
MODEL_MEMORY = 32 << 30


def set_up(
    target: str, device: str, variants: list[str] | None, overrides: list[str] | None
) -> tuple["Library", tuple[str, ...]]:
    """The target's library with the overrides, and the variants by their proper names."""
    from neuri.fuzz.aim.names import variants_named
    from neuri.fuzz.aim.resolve import with_overrides
    from neuri.libraries.registry import library_of

    library = library_of(target).set_up_for([target], device)
    if overrides:
        if library.targets[target].eager:
            raise UserError(f"--set changes a compiler's settings, and {target} is no compiler")
        [library] = with_overrides([library], overrides)
    return library, variants_named(variants or (), [library.targets[target]])


def read_case(file: Path, library: "Library", backward: bool) -> "Case":
    from neuri.graph import read_graph
    from neuri.oracle import ModelFile

    if not file.is_file():
        raise UserError(f"{file}: no such file")
    if file.suffix == ".py":
        return ModelFile(file.resolve(), backward, Path.cwd())
    graph = read_graph(file)
    if problem := library.refusal(graph):
        raise UserError(f"{file}: {problem}")
    return _with_backward(graph) if backward else graph


def _with_backward(graph: "Graph") -> "Graph":
    """Every call differentiates. If no source asks for a gradient, the inputs and weights do."""
    from neuri.graph import Graph

    program = graph.program()
    sources = program.sources
    if not any(source.grad for source in sources):
        sources = tuple(
            source._replace(grad=source.role != "const" and _is_inexact(source.type.dtype))
            for source in sources
        )
    plan = [s._replace(name="backward") if s.name == "forward" else s for s in program.plan]
    return Graph(program._replace(sources=sources, plan=tuple(plan)))


def _is_inexact(dtype: str) -> bool:
    return "float" in dtype or "complex" in dtype
