"""Parts of the short scripts for a graph that has been reduced to one call."""

from neuri.graph.program import Call, Program


def one_call(program: Program) -> Program | None:
    """The graph as a function that returns all results of its only node, if it has only one."""
    if len(program.nodes) != 1 or program.modes:
        return None
    first = len(program.sources)
    return program._replace(
        sources=tuple(each._replace(role="input", grad=False) for each in program.sources),
        returns=tuple(range(first, first + len(program.nodes[0].outputs))),
        plan=(Call("forward"),),
    )


def comparison(options: str = "") -> list[str]:
    return [
        'print(f"{expected=}\\n{actual=}")',
        f"torch.testing.assert_close(actual, expected, equal_nan=True{options})",
    ]
