"""Puts a reproducer together: its title, the model, and a stage's script."""

import textwrap
from collections.abc import Callable, Sequence

from neuri.graph.program import Program
from neuri.libraries.common.syntax import block
from neuri.stages.stage import HANG_SECONDS, Claim, Script


def write(
    module_source: Callable[..., str],
    program: Program,
    claim: Claim,
    script: Script,
    opening: Sequence[str] = (),
) -> str:
    """`module_source` is that of the library's `Emitter`. `opening` starts the main block."""
    imports, main = [*script.imports], [*opening]
    if claim.kind == "hang":
        imports.insert(0, "import faulthandler")
        main.append(f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)")
    parts = [*script.definitions, block('if __name__ == "__main__":', [*main, *script.main])]
    code = "\n\n\n".join(parts)
    source = module_source(program, code, portable=True, imports=imports, helpers=script.helpers)
    return heading(claim) + source


def heading(claim: Claim) -> str:
    # A title quotes the library's own message, which may hold anything.
    title = textwrap.wrap(" ".join(claim.title.split()), 98)
    return "".join(f"# {line}\n" for line in title)
