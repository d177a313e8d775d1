import ast

from neuri.code import tidy


def test_only_the_codes_own_names_are_renumbered():
    code = "def f(self, v7, log2):\n    self.w3 = v2 = v7.log2().sum(dim1=0)\n"
    code += "    return (v2, self.w3)"
    assert tidy.formatted(tidy.renumbered(code, "log2".__eq__)).splitlines() == [
        "def f(self, v0, log2):",
        "    self.w0 = v1 = v0.log2().sum(dim1=0)",
        "    return v1, self.w0",
    ]


def test_long_lines_are_wrapped_and_mean_the_same():
    entries = ", ".join(f"'key, ({n}': lambda a, b: [a for a, _ in b]" for n in range(6))
    code = f"def f():\n    return g({{{entries}}}, 'it\\'s')"
    text = tidy.formatted(code)
    assert max(map(len, text.splitlines())) <= 88
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(code))
