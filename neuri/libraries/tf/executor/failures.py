"""Turns an exception of a compiler, or of compiled code, into a `Failure`: its cause and origin."""

import re
from dataclasses import replace

from neuri.graph.outcome import Outcome
from neuri.graph.program import Program
from neuri.libraries.tf.adapter.calls import classify
from neuri.libraries.tf.data import errors
from neuri.libraries.tf.executor import culprits
from neuri.libraries.tf.executor.parts import Part, Raised
from neuri.stages.observation import Failure

_DIAGNOSTIC = re.compile(r"\berror: (?:loc\((.*?)\): )?(.*)")
_NODE = re.compile(r"\{\{(?:function_)?node ([^}]*)\}\}")
_FUNCTION = re.compile(r"(__inference|cluster)_[\w<>]+(\[[^]]*\])?")
# Before the cause may come the stack that made the node.
_PREAMBLE = re.compile(r"Graph execution error|Detected at node|<stack traces|in user code|\s\s")
_CONTEXT = re.compile(r"^\s*(during context \[[^]]*\]): (.*?):?\s*$")
_MESSAGE_LENGTH = 400


def failure(error: Exception) -> Failure:
    if not isinstance(error, Raised):
        result = classify(error)
        return Failure(
            result.message,
            unsupported=result.outcome is Outcome.UNSUPPORTED,
            internal=result.outcome is Outcome.FAULT,
        )
    during, cause = error.during, error.error
    classify(cause)  # Raises it again if it is ours.
    kind, text = type(cause).__name__, _gist(during, str(cause))
    # Different ops fail with the same words, so the origin names the op.
    op = re.search(r"(?: \[|Node number \d+ \()(\w+?)(?:V\d)?(\]$|\))", text)
    origin = f"{during.name}, at {op[1]}" if op else during.name
    failure = Failure(f"{kind}: {text[:_MESSAGE_LENGTH]}", origin, compiling=during.compiles)
    return during.errors.classified(failure, f"{kind}: {text}")


def located(failure: Failure, error: Exception, program: Program) -> Failure:
    """The failure, with the nodes that its error names."""
    if not isinstance(error, Raised) or program.modes:
        return failure
    cause, text = error.error, str(error.error)
    named = culprits.named(program, [*_NODE.findall(text)[:2], *getattr(cause, "__notes__", ())])
    messages = dict.fromkeys(named, failure.message)
    for place, message in _diagnostics(error.during, text):
        nodes = culprits.named(program, re.findall(r'"([^"]*)"', place))
        messages.update(dict.fromkeys(nodes, f"{type(cause).__name__}: {message}"))
    refusals = messages if failure.unsupported else {}
    return replace(failure, nodes_to_blame=frozenset(messages), refusals=refusals)


def _diagnostics(during: Part, text: str) -> list[tuple[str, str]]:
    """The converter's, each as its place and message: all the ops that it lacks, or the first."""
    text = text.replace("@serving_default", "@main")  # Each path of conversion has its own name.
    found = _DIAGNOSTIC.findall(text) if during.errors is errors.TFLITE_CONVERTER else []
    return [each for each in found if "neither a custom op" in each[1]] or found[:1]


def _gist(during: Part, text: str) -> str:
    """The cause, without the stacks and the advice around it."""
    if found := _diagnostics(during, text):
        return "; ".join(dict.fromkeys(message for _, message in found))
    nodes = [each for each in _NODE.findall(text) if not _FUNCTION.match(each)]
    lines = [each for each in text.splitlines() if each.strip()]
    line = next((each for each in lines if not _PREAMBLE.match(each)), "".join(lines[-1:]))
    line = _FUNCTION.sub("the function", _NODE.sub("", line)).partition(" [Op:")[0]
    line = _CONTEXT.sub(r"\2 (\1)", line)  # A title has room only for the start.
    # The oracle knows this error by its usual words. TFLite also runs it into the next message.
    line = line.replace("Division by 0", "Division by zero. ")
    # The op's name goes in brackets, whose contents a crash signature leaves out.
    named = [re.sub(r"_\d+$", "", each.rpartition("/")[2]) for each in nodes[:1]]
    return " ".join([*line.split(), *(f"[{each}]" for each in named)])
