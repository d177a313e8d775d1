"""The settings that `--set` takes: Grappler's options, the converter's attributes and XLA's flags.

They are read from TensorFlow's installed sources, since importing it takes seconds.
"""

import ast
import re
from typing import Any

from neuri.errors import UserError
from neuri.libraries.common.overrides import Overrides, Setting, after_imports, rewritten
from neuri.process.installed import package_files

GRAPPLER, CONVERTER, XLA = "grappler.", "converter.", "xla."


def settings() -> list[Setting]:
    context, header = _text("python/eager/context.py"), _text("include/xla/xla.pb.h")
    options = re.findall(r'rewriter_(?:toggle|bool)\("(\w+)"\)', context)
    attributes = re.findall(r"(?m)^    self\.(\w+) = (True|False)?", _text("lite/python/lite.py"))
    flags = re.findall(r"(?m)^  // .*?(bool )?\b(xla_\w+) = \d+", header)
    return [
        *(Setting(GRAPPLER + name, (name,), bool) for name in options),
        *(Setting(CONVERTER + name, (name,), bool if flag else None) for name, flag in attributes),
        *(Setting(XLA + name, (name, f"--{name}"), bool if flag else None) for flag, name in flags),
    ]


def _text(file: str) -> str:
    return "".join(path.read_text(encoding="utf-8") for path in package_files("tensorflow", file))


def part(overrides: Overrides, prefix: str) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in overrides.items() if k.startswith(prefix)}


def xla_flags(overrides: Overrides) -> str:
    flags = []
    for name, value in part(overrides, XLA).items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if re.search(r"[\s\0'\"]", text):  # XLA would take the rest for another flag.
            raise UserError(f"--set {name} takes one word, or a list such as algsimp,fusion")
        flags.append(f"--{name}={text}")
    return " ".join(flags)


def in_script(script: str, overrides: Overrides) -> str:
    attributes = [f"converter.{k} = {v!r}" for k, v in part(overrides, CONVERTER).items()]

    def configured(statement: ast.stmt) -> list[str] | None:
        text = ast.unparse(statement)
        return [*attributes, text] if attributes and "converter.convert()" in text else None

    statements = []
    if flags := xla_flags(overrides):
        script = after_imports(script, [] if "\nimport os\n" in script else ["import os"])
        statements.append(f'os.environ["XLA_FLAGS"] = {flags!r}')
    if options := part(overrides, GRAPPLER):
        statements.append(f"tf.config.optimizer.set_experimental_options({options!r})")
    return after_imports(rewritten(script, configured), statements)
