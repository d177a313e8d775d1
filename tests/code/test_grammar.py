import textwrap

import pytest

from neuri.code import module
from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.libraries.torch.adapter import allowed

HEAD = "neuri-graph 2 torch\ninput x: float32[3]\nweight w: float32[3]\ncode\n"


def model(body, before=""):
    forward = textwrap.indent(body, " " * 8)
    return f"{before}\nclass Model(torch.nn.Module):\n    def forward(self, x):\n{forward}\n"


def refusal(code):
    return allowed.refusal(Graph.parse(HEAD + code).program())


@pytest.mark.parametrize(
    "code",
    [
        model("return [F.relu(x) * n for n in range(x.shape[0]) if type(n) is int], weight(0)"),
        model("global log\nlog = {1: getattr(self, 'scale', None)}\nself.count += math.floor(1.5)"),
        model("return Box(x).value", "@dataclasses.dataclass()\nclass Box:\n  value: int"),
        model("with torch.no_grad():\n  try:\n    x.add_(1)\n  except KeyError as e:\n    raise e"),
        model("return Side.LEFT1", "class Side(enum.Enum):\n  LEFT1 = 1"),
    ],
)
def test_ordinary_python_is_allowed(code):
    assert refusal(code) is None


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (model("import os"), "an import"),
        (model("open('f')"), "open is neither"),
        (model("os.close(1)"), "os is neither"),
        (model("return open", "def f(open): pass"), "open cannot be assigned"),
        (model("torch.save(x, 'f')"), "torch.save is not allowed"),
        (model("t = torch"), "torch is neither"),
        (model("torch.add = abs"), "torch.add is not allowed"),
        (model("x.numpy = 1"), "attribute numpy"),
        (model("x.__class__"), "attribute __class__"),
        (model("'{0.__class__}'.format(x)"), "attribute format"),
        (model("(n for n in x).gi_frame"), "attribute gi_frame"),
        (model("getattr(x, 'nu' + 'mpy')"), "as a literal"),
        (model("getattr(*[x, 'numpy'], 'shape')"), "as a literal"),
        (model("map(getattr, [x], ['numpy'])"), "getattr is neither"),
        (model("match x:\n  case torch.Tensor(tofile=f): f()"), "attribute tofile"),
        (model("x.numpy().dump(1)"), "attribute dump"),
        (model("np.ndarray(1)"), "np.ndarray is not allowed"),
        (model("type(Model)"), "type is neither"),
        (model("dataclasses.dataclass(Model)"), "dataclasses.dataclass is not allowed"),
        (model("pass", "class E(enum.Enum): pass"), "starts with a member"),
        (model("x.to('cuda')"), "only the device cpu"),
        (model("weight(1)"), "one of 1 weights"),
        (model("pass", "log = []"), "set globals in Model.__init__"),
        (model("pass", "def run(): pass"), "a script needs the global name run"),
        (model("break"), "line 3 of the code: 'break' outside loop"),
        ("def f(): pass", "there is no class Model"),
    ],
)
def test_all_else_is_refused_with_its_cause(code, cause):
    assert cause in refusal(code)


def test_line_ends_and_blank_lines_make_no_difference():
    text = HEAD + model("return x")
    untidy = "\ufeff" + text.replace("\n", " \r\n") + "\r\n\r\n"
    assert Graph.parse(untidy).digest == Graph.parse(text).digest


def test_a_graph_has_nodes_or_code():
    with pytest.raises(FormatError, match="has no nodes"):
        Graph.parse(HEAD.replace("code", "y = torch.neg(x)\ncode") + model("return x"))


def test_only_code_that_can_change_more_than_tensors_keeps_state():
    assert not module.keeps_state(model("y = [x]\ny.append(x.add_(1))\nreturn y"))
    for body in "self.count = 1", "global n\nn = 1", "self.eval()":
        assert module.keeps_state(model(body))
