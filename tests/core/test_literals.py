"""Arguments are written as in Python, so Python says what each should be."""

import math
import re

import pytest

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.program import DType, Name, Ref

HEAD = "neuri-graph 1 torch\ninput x: float32[2]\n"


def argument(text):
    return Graph.parse(f"{HEAD}y = torch.f({text})").program().nodes[0].args[0]


@pytest.mark.parametrize(
    "text",
    [
        *("(-1)", "((2.5))", "(-1,)", "((1,))", "((1),)", "()", "(())", "[(1), (2, 3)]", "(None)"),
        *("+1", "- 1", "--1", "-(+1)", "-(-(1.5))", "-0", "-0.0", "-(9223372036854775808)"),
        *("1_000", "1_0.0_1e1_0", "0xfF", "-0X_1e", "0o17", "0b1_01", "00", "1.", ".5", "1E+3"),
        *("1e999", "-1e-999", "5e-324"),
        *("2j", "-2J", "1.5e-3j", "1+2j", "(1-2j)", "-(1+2j)", "(1)+(2j)", "-1.5 - 0.5j", "0xe+1j"),
        *("complex(1)", "complex(-0, (2))", "-complex(1, 2)", "complex()"),
        *("float('inf')", '-float("Infinity")', "float('-inf')", "float('nan')", "float(3)"),
        *("math.inf", "-math.inf", "math.nan", "math.pi"),
        *("slice(2)", "slice(0, 1)", "slice(None)", "slice((1), None, -1)", "slice([1, 2])"),
        *("Ellipsis", "(...)", "('a')", "'a' \"b\"", r"r'\n'", "u'a'", "''"),
        r"'\a\b\f\v\0\101\x41\xe9\u20ac\U0001f600\\\''",
    ],
)
def test_a_literal_means_what_it_does_in_python(text):
    assert repr(argument(text)) == repr(eval(text, {"math": math}))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(x)", Ref(0)),
        ("(x,)", (Ref(0),)),
        ("torch.float64", DType("float64")),
        ("tf.int32", DType("int32")),
        ("np.bool_", DType("bool")),
        ("torch.long", DType("int64")),
        ("torch.float", DType("float32")),
        ("torch.double", DType("float64")),
        ("-torch.inf", -math.inf),
        ("torch.qint8", Name("torch.qint8")),
    ],
)
def test_tensors_and_the_names_of_libraries(text, value):
    assert repr(argument(text)) == repr(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "a number") for text in ("1__0", "1_", "1_.0", "0x", "0b2", "1jj", "-x", "-(x)")),
        ("1 + 2", "no arithmetic"),
        ("1j + 1j", "no arithmetic"),
        ("0x8000000000000000", "64 bits"),
        ("-(-9223372036854775808)", "64 bits"),
        ("slice()", "slice takes"),
        ("slice(1, 2, 3, 4)", "slice takes"),
        ("complex(1, 2, 3)", "complex takes"),
        ("float('many')", "float takes"),
        (r"'\ud800'", "not UTF-8"),
        (r"'\x4'", "unknown escape"),
        ("(1 2)", "',' or ')'"),
    ],
)
def test_what_is_no_literal_is_refused_with_its_line(text, cause):
    with pytest.raises(FormatError, match=f":3: .*{re.escape(cause)}"):
        argument(text)


def test_a_spelling_changes_neither_text_nor_digest():
    plain = "input a: float32[1000, 16] offset(1) = uniform(-1, 1, seed=255)\nt.f(a, k=-1)"
    spelt = "input float: torch.float[1_000, 0x10] offset(+1) = uniform((-1), +1, seed=0xff)\n"
    ours, theirs = Graph.parse(HEAD + plain), Graph.parse(f"{HEAD}{spelt}t.f(float, k=(-1))")
    assert (theirs.text(), theirs.digest) == (ours.text(), ours.digest)
