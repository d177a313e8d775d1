import pickle
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neuri.errors import FormatError
from neuri.graph import Graph, read_graph
from neuri.graph.program import Call, Layer, Node, Program, Ref, Source, TensorType
from tests.core.strategies import programs

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))

CLEAN = """neuri-graph 1 torch
input x0: float32[2, 3] strides(1, 2) grad = normal(seed=1)
const c1: int64[2] = literal(0, 1)
v0: float32[2, 2] = torch.index_select(x0, 1, c1)
v1, v2 = torch.max(v0, dim=-1)
return v1
run backward()
"""


@seeded
@given(programs())
def test_text_and_program_round_trip(program):
    graph = Graph(program)
    again = Graph.parse(graph.text())
    assert (again.text(), again.digest) == (graph.text(), graph.digest)
    assert repr(again.program()) == repr(program)  # NaN is not equal to itself.
    assert pickle.loads(pickle.dumps(graph)) == graph


@settings(seeded, max_examples=500)
@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.binary(max_size=3))
def test_a_damaged_file_is_refused_with_its_line_or_reads_consistently(place, cut, junk):
    text = CLEAN.encode()[:place] + junk + CLEAN.encode()[place + cut :]
    try:
        graph = Graph.parse(text, "g")
    except FormatError as error:
        assert re.match(r"g:\d+: \S", str(error))
    else:
        assert Graph.parse(graph.text()) == graph


@pytest.mark.parametrize(
    "untidy",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        "\n \n" + CLEAN.replace("\n", "  \n\n   "),
        "# café\n" + CLEAN.replace("\n", "  # a note, (with a bracket\n"),
        CLEAN.rstrip(),
        CLEAN.replace("(x0, 1, c1)", "(\n  x0,  # data\r\n  1, c1,\n)"),
        CLEAN.replace("x0", "input").replace("v0", "run").replace("c1", "const"),
    ],
)
def test_an_untidy_file_reads_like_a_clean_one(untidy, tmp_path):
    (tmp_path / "a.graph").write_bytes(untidy.encode())
    assert read_graph(tmp_path / "a.graph").text() == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("neuri-graph 1 torch\n", "", 1, "first line such as 'neuri-graph 2 torch'"),
        ("graph 1", "graph 3", 1, "version 3, and this neuri reads versions 1 to 2"),
        ("float32[2, 3]", "float[2, 3]", 2, "expected a dtype such as float32, found 'float'"),
        ("[2, 3]", "[2, -3]", 2, "extents, from 0"),
        ("[2, 3]", "[99999, 99999]", 2, "at most 2^28 elements"),
        ("strides(1, 2)", "strides(1)", 2, "one number for each extent"),
        ("normal", "gaussian", 2, "unknown recipe 'gaussian'"),
        ("literal(0, 1)", "literal(0)", 3, "has 1 values, and the shape has 2"),
        ("literal(0, 1)", 'file("../../secret.npy")', 3, "hex digits"),
        ("int64[2]", "int64[2] grad", 3, "only floating-point"),
        ("1, c1)", "1, c2)", 4, "'c2' is not defined"),
        ("1, c1)", "1, c1", 5, "opened on line 4"),
        ("1, c1)", "9223372036854775808, c1)", 4, "64 bits"),
        ("1, c1)", "[" * 100, 4, "nested too deeply"),
        ("1, c1)", "'open, c1)", 4, "not closed"),
        ("v1, v2", "v1, v0", 5, "'v0' is assigned twice"),
        ("dim=-1", "dim=-1, 0", 5, "positional argument follows"),
        ("dim=-1", "dim=-1, dim=0", 5, "given twice"),
        ("dim=-1", '"a=b); evil("=1', 5, "cannot be a keyword"),
        ("torch.max", "max", 5, "not a full name"),
        ("backward()", "sideways()", 7, "unknown step"),
        ("backward()", "forward(shapes=[[2]])", 7, "of that input's rank"),
    ],
)
def test_a_malformed_graph_gets_file_line_and_cause(old, new, line, cause):
    with pytest.raises(FormatError, match=rf"^seed\.graph:{line}: .*{re.escape(cause)}"):
        Graph.parse(CLEAN.replace(old, new), "seed.graph")


def test_utf16_is_named():
    with pytest.raises(FormatError, match="UTF-16"):
        Graph.parse(CLEAN.encode("utf-16"))


def test_the_documented_example_means_what_it_says():
    manual = Path(__file__).parents[2].joinpath("docs", "graph-format.md").read_text()
    program = Graph.parse(manual.split("```graph")[1].partition("```")[0]).program()
    assert program.sources[0].strides == (192, 1, 24, 3)
    assert program.nodes[1] == Node("torch.max", (Ref(2), 1), {}, (None, None))
    assert program.nodes[2].layer == Layer((6, 2), {}, {"training": False})
    assert (program.returns, program.plan) == ((5, 4), (Call("backward"),))


def test_what_is_left_out_has_defaults_and_sources_come_first():
    text = "neuri-graph 1 t\ninput a: bool[]\nb = t.f(a)\ninput c: int8[0]\nd, e = t.g(b, c)"
    program = Graph.parse(text).program()
    assert program.sources[1] == Source("input", TensorType("int8", (0,)), Call("normal"))
    assert program.nodes[1].args == (Ref(2), Ref(1))
    assert (program.returns, program.plan) == ((3, 4), (Call("forward"),))


def test_the_digest_never_changes():
    # Campaign folders name their files by it.
    assert Graph.parse(CLEAN).digest == 0x6F50468802845DB1


@pytest.mark.parametrize(
    ("old", "new"),
    [("seed=1", "seed=2"), ("-1", "-1.0"), ("(1, 2)", "(3, 1)"), ("n v1", "n v2"), (" grad", "")],
)
def test_the_digest_tells_graphs_apart(old, new):
    assert Graph.parse(CLEAN.replace(old, new)).digest != Graph.parse(CLEAN).digest


def test_observed_types_are_filled_in_and_keep_the_digest():
    graph = Graph.parse(CLEAN)
    square, row = TensorType("float32", (2, 2)), TensorType("float32", (2,))
    typed = graph.with_types([[square], [row, None]])
    assert "v1: float32[2], v2 = torch.max" in typed.text()
    assert typed.digest == graph.digest
    grown = graph.with_types([[square, row], [row]]).program()
    assert (grown.nodes[1].args, grown.returns) == ((Ref(2),), (4,))


@pytest.mark.parametrize("argument", [Ref(0), object(), 2**64, {"a": 1}])
def test_a_program_is_validated_too(argument):
    with pytest.raises(FormatError):
        Graph(Program("t", (), (Node("t.f", (argument,), {}, (None,)),), ()))
