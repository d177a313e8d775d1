import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuri._core import Generator, Rules
from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.program import TensorType

CONVOLUTION = """neuri-rules 1 t "1"
table floats
  row float32, float32 -> float32 grad
  row float16, float16 -> float16
rule t.conv(x, w, stride=s, padding=p, groups=g, eps=e)
  tensor x[n, c, width]
  tensor w[o, k, size]
  real e from 0.0 to 1.0
  require s > 0 and p >= 0 and g > 0 and size > 0
  require c == k * g and o % g == 0
  require width + 2 * p >= size
  yields [n, o, (width + 2 * p - size) // s + 1]
  dtypes floats
  example n=1, c=2, width=5, o=2, k=2, size=3, s=1, p=0, g=1
rule t.reshape(x, [d, e, f])
  tensor x[a, b]
  require a * b == d * e * f and d > 0 and e > 0 and f > 0
  yields [d, e, f]
  row float32 -> float32
  traits view(x), contiguous(x)
  example a=2, b=3, d=1, e=3, f=2
record t.take(x, i)
  tensor x[4]
  tensor i[2] needs literal(3, 0)
  yields [2]
  row float32, int64 -> float32
"""


def load(text=CONVOLUTION, library="t"):
    rules = Rules(library)
    rules.add(text, "t.rules")
    return rules


def predict(rules, sources, call):
    return rules.predict(Graph.parse(f"neuri-graph 1 t\n{sources}\ny = {call}"))[0]


def expressions():
    def combine(inner):
        operators = st.sampled_from(["+", "-", "*", "//", "%"])
        comparisons = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
        return st.one_of(
            st.builds("{} {} {}".format, inner, operators, inner),
            st.builds("(-({}))".format, inner),
            st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
            st.builds("pick({}, {}, {})".format, inner, st.just("a"), st.just("7")),
            st.builds("({} if {} {} {} or not a else 2)".format, inner, inner, comparisons, inner),
        )

    return st.recursive(st.sampled_from(["a", "b", "0", "1", "3"]), combine, max_leaves=6)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(expressions(), st.integers(-5, 5), st.integers(-5, 5))
def test_expressions_mean_what_they_do_in_python(expression, a, b):
    entry = f"rule t.f(a, b)\n yields [1000000 + ({expression})]\n row -> bool"
    prediction = predict(load(f'neuri-rules 1 t "1"\n{entry}'), "", f"t.f({a}, {b})")
    try:
        value = eval(expression, {"a": a, "b": b, "pick": lambda i, *items: items[i]})
    except (ZeroDivisionError, IndexError):
        assert prediction.verdict == "refused"
    else:
        assert prediction.outputs == [TensorType("bool", (1000000 + value,))]


@pytest.mark.parametrize(
    ("weight", "arguments", "verdict"),
    [
        ("float32[6, 2, 3]", "stride=2, padding=1, groups=2, eps=0.5", "accepted"),
        ("float32[6, 2, 3]", "stride=0, padding=1, groups=2, eps=0.5", "refused"),
        ("float32[5, 2, 3]", "stride=2, padding=1, groups=2, eps=0.5", "refused"),
        ("float32[6, 2, 3]", "stride=2, padding=1, groups=2, eps=nan", "refused"),
        ("float16[6, 2, 3]", "stride=2, padding=1, groups=2, eps=0.5", "refused"),
        ("float32[6, 2]", "stride=2, padding=1, groups=2, eps=0.5", "unknown"),
        ("float32[6, 2, 3]", "stride=2", "unknown"),
    ],
)
def test_calls_are_checked(weight, arguments, verdict):
    sources = f"input x: float32[1, 4, 8]\ninput w: {weight}"
    prediction = predict(load(), sources, f"t.conv(x, w, {arguments})")
    assert prediction.verdict == verdict
    assert prediction.outputs == [TensorType("float32", (1, 6, 4))] * (verdict == "accepted")


def test_the_solver_gives_varied_calls_that_meet_the_constraints():
    rules, seen = load(), set()
    for graph in filter(None, (rules.instance(0, seed) for seed in range(300))):
        program = graph.program()
        (n, c, width), (o, k, size) = (source.type.shape for source in program.sources)
        s, p, g, eps = program.nodes[0].kwargs.values()
        assert c == k * g and o % g == 0 and width + 2 * p >= size and 0 <= eps <= 1
        assert program.nodes[0].outputs[0].shape == (n, o, (width + 2 * p - size) // s + 1)
        seen.add((c, width, size, s, p, g))
    assert len(seen) > 200
    assert len({groups for *_, groups in seen}) > 3


def test_the_solver_factors_products():
    rules = load()
    calls = [rules.instance(1, seed) for seed in range(300)]
    shapes = {graph.program().nodes[0].outputs[0].shape for graph in calls if graph}
    assert all(rules.predict(graph)[0].verdict == "accepted" for graph in calls if graph)
    assert calls.count(None) < 15 and len(shapes) > 60


def test_a_record_gives_and_accepts_only_its_own_call():
    rules = load()
    graph = rules.instance(2, 0)
    assert rules.predict(graph)[0].rule == 2
    assert rules.predict(Graph.parse(graph.text().replace("3, 0", "9, 0")))[0].verdict == "unknown"


def test_index_values_are_held_to_their_domain():
    manual = Path(__file__).parents[2].joinpath("docs", "rules.md").read_text()
    rules = load(manual.split("```rules")[1].partition("```")[0], "torch")

    def verdict(recipe):
        sources = f"input x: float32[3, 5]\ninput i: int64[1, 2] = {recipe}"
        return predict(rules, sources, "torch.gather(x, -1, i, sparse_grad=False)").verdict

    assert {verdict("literal(4, 0)"), verdict("integers(1, 5)")} == {"accepted"}
    assert {verdict("literal(5, 0)"), verdict("integers(0, 6)"), verdict("normal()")} == {"refused"}


def test_a_rule_set_aside_is_not_used():
    rules = load()
    rules.set_aside(0)
    generator = Generator(rules, 0)
    assert "t.conv" not in {api for _ in range(50) for api in generator.generate(1).apis}
    assert rules.traits("t.reshape") == ["view", "contiguous"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (" t ", " u ", 1, "these rules are for u"),
        ("float16, float16 ->", "float16 ->", 4, "not as long"),
        ("o % g", "o % h", 5, "'h' is neither an extent nor"),
        ("o % g", "abs(o)", 10, "the functions are"),
        ("dtypes floats", "dtypes ints", 13, "an earlier table"),
        ("yields [d, e, f]", "yield [d]", 18, "a line of a rule"),
        ("view(x)", "view(y)", 20, "a tensor declared above"),
        ("tensor x[4]", "tensor x[a]", 22, "a record has no symbols"),
        ("float32, int64 ->", "float32 ->", 22, "2 inputs and 1 outputs"),
    ],
)
def test_a_damaged_rule_file_is_named(old, new, line, cause):
    with pytest.raises(FormatError, match=rf"^t\.rules:{line}: .*{re.escape(cause)}"):
        load(CONVOLUTION.replace(old, new))
