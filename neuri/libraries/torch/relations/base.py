"""What a relation of PyTorch derives from."""

from collections.abc import Sequence

from neuri.graph.program import Call, Program, Source
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.short.sources import with_plain_recipes
from neuri.libraries.torch.stages.base import Features
from neuri.stages.relation import Relation, Way
from neuri.stages.stage import Claim, Script

WAYS = f"{__package__}.ways"
SUBSTITUTES = f"{WAYS}.substitutes"


class TorchRelation(Relation):
    def suits(self, features: Features) -> bool:
        return features.is_ordinary

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        """A model, and a few statements that check it, such as by the library's own checker."""
        return None

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        """The two ways, for a short script that has these variables as its model's arguments."""
        sides = []
        for way in self.ways(program)[:2]:
            if way.wrap or (way.program and way.program.modes != program.modes[1:]):
                return None
            arguments = ", ".join(self.converted(way, name, x) for name, x in inputs.items())
            call = f"Model()({arguments})" if way.convert else short.CALL
            sides.append(
                short.Side(short.WITHOUT_MODE if way.program else call, context=way.context)
            )
        return short.Runs(sides[0], sides[1], "" if self.same_dtypes else ", check_dtype=False")

    def converted(self, way: Way, name: str, source: Source) -> str:
        """An expression for the input after `way.convert`."""
        return f"{way.convert}({name})"

    def short_script(self, program: Program, claim: Claim) -> str | None:
        extras = Script((), self.imports, self.helpers)
        checked = self.checker(with_plain_recipes(program, claim.drawn))
        if checked and not claim.draws:  # A checker does not seed each of its calls.
            return short.of_checker(checked[0], claim, extras._replace(main=checked[1]))
        if self.outputs_only:
            program = program._replace(plan=(Call("forward"),))
        plain = short.as_operands(program, claim)
        given = (at for at, each in enumerate(plain.sources) if each.role == "input")
        runs = self.runs(program, claim, {f"x{at}": program.sources[at] for at in given})
        return runs and short.write(plain, claim, runs, extras)
