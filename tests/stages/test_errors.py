"""The tables of error patterns, on saved messages."""

import tomllib
from pathlib import Path

import pytest

from neuri.gpu import errors as gpu
from neuri.graph.outcome import Outcome, Result
from neuri.libraries.keras.data import errors as keras
from neuri.libraries.tf.data import errors as tf
from neuri.libraries.torch.data import errors as torch
from neuri.runtimes import openvino
from neuri.runtimes import ort_errors as onnx
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Failure

MODULES = {"torch": torch, "tf": tf, "keras": keras, "onnx": onnx, "openvino": openvino, "gpu": gpu}
SAVED = tomllib.loads(Path(__file__).with_name("error_messages.toml").read_text())
MESSAGES = [
    (getattr(MODULES[module], table), Outcome(outcome), message)
    for module, tables in SAVED.items()
    for table, by_outcome in tables.items()
    for outcome, messages in by_outcome.items()
    for message in messages
]


def test_each_saved_message_has_its_outcome():
    wrong = [
        (message, right)
        for table, right, message in MESSAGES
        if (table.outcome(message) or Outcome.INVALID) is not right
    ]
    assert wrong == []


def test_each_row_decides_a_saved_message():
    tables = [t for m in MODULES.values() for t in vars(m).values() if isinstance(t, ErrorTable)]
    deciding = {
        next((row for row in table.rows if row[1].search(message)), None)
        for table, _, message in MESSAGES
    }
    assert {row for table in tables for row in table.rows} - deciding == set()


def test_a_table_takes_in_another_and_the_first_row_decides():
    shared = ErrorTable((Outcome.UNSUPPORTED, "lacks"))
    table = ErrorTable((Outcome.FAULT, "^CheckError"), shared)
    outcomes = map(table.outcome, ["CheckError: lacks", "ValueError: lacks", "ValueError: bad"])
    assert list(outcomes) == [Outcome.FAULT, Outcome.UNSUPPORTED, None]


def test_a_row_overrules_what_another_table_said_and_no_row_leaves_it():
    table, limit = ErrorTable((Outcome.FAULT, "check")), Failure("Error: a", unsupported=True)
    assert table.classified(limit) == limit
    assert table.classified(limit, "Error: a check") == Failure("Error: a", internal=True)


@pytest.mark.parametrize(
    ("table", "tidy", "text"),
    [
        (tf.EAGER, tf.tidy, "{{function_node __wrapped__Abs_device_/job:localhost}} no axis "),
        (
            keras.BACKENDS,
            keras.tidy,
            "\x1b[1mno\naxis\x1b[0m\n\nArguments received by Dense.call()",
        ),
    ],
)
def test_a_result_has_the_message_without_its_decoration(table, tidy, text):
    result = table.result(ValueError(text), 3, tidy)
    assert result == Result(Outcome.INVALID, "ValueError: no axis", 3)
