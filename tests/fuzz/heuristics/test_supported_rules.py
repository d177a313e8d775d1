from neuri._core import Generator
from neuri.fuzz.heuristics.support import Support
from neuri.fuzz.heuristics.supported_rules import SupportedRules
from neuri.graph import Graph
from neuri.rules import load_rules

OPS = [f"tf.raw_ops.{name}" for name in ("Tanh", "Neg", "Abs", "Exp")]


def call(api):
    return Graph.parse(f"neuri-graph 1 tf\ninput x: float32[2]\ny: float32[2] = {api}(x=x)")


def drawn(rules):
    generator = Generator(rules, 1)
    return {api for _ in range(3000) for api in generator.generate(5).apis}


def test_an_operator_is_left_out_from_its_refusal_until_it_passes():
    support = Support()
    supported = SupportedRules(lambda: load_rules("tf"), support)
    assert supported.current(()) is None
    support.note_pass(call("tf.raw_ops.Sin"))
    for api in OPS:
        support.note_refusal(call(api), f"no kernel for {api}")
    assert drawn(supported.current(())).isdisjoint(OPS)
    support.note_refusal(call("tf.raw_ops.Cos"), "no kernel for Cos")
    for api in OPS:
        support.note_pass(call(api))
    assert drawn(supported.current(())) & {*OPS, "tf.raw_ops.Cos"} == set(OPS)
