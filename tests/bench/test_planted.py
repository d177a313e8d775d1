"""The planted faults fire for their witnesses alone, and findings are traced back to them."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from bench.planted import campaign, faults, log, report

# Compiling leaves state and threads in a process, so each test that does has its own.
PRELUDE = """
import pathlib, sys, torch
from bench.planted import attribution, backend, faults, log, verify
planted = {each.label: each for each in faults.load("open")}
"""
SCRIPT = """
import torch
import planted_compiler

def model(x):
    return {}

x = torch.arange(12.0).reshape(4, 3)
torch.testing.assert_close(torch.compile(model, backend=planted_compiler.compile)(x), {})
"""


def python(*arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=campaign.CHECKOUT,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_fault_of_each_level_fires_for_its_witness_and_not_for_a_near_miss():
    code = """
for label in "loop_carries_stale_tensor", "tall_triangle_off_by_one", "launch_reuses_last_integer":
    print(verify.problem("open", planted[label]))
with verify.planting("open") as path:
    unrolled = lambda x: (x * 2 * 2 * 2).tril(-1)
    torch.compile(unrolled, backend=backend.compile)(torch.ones(3, 3))
    print([event.what for event in log.read(path)])
"""
    assert python("-c", PRELUDE + code).splitlines() == ["None", "None", "None", "['ran']"]


def test_the_sets_have_the_same_shares_and_the_held_out_one_has_only_numbers():
    kinds = [Counter(each.kind for each in faults.load(name)) for name in faults.SETS]
    assert kinds[0] == kinds[1] == dict(zip(faults.KINDS, (9, 8, 7, 6, 4, 2, 7), strict=True))
    are_numbers = all(each.label.isdigit() for each in faults.load("held-out"))
    assert are_numbers


def test_a_fault_counts_from_when_it_was_first_reached_and_first_reported():
    label = "tall_triangle_off_by_one"
    events = [log.Event(15, "reached", label), log.Event(45, "reached", label)]
    findings = [(25, "real", Path()), (35, "first", Path()), (48, "again", Path())]
    shown = {"real": [], "first": [label], "again": [label]}
    result = report.figures("open", 50, campaign.Campaign({}, events, findings), shown)
    curves = {"reached": [0, 1, 1, 1, 1], "reported": [0, 0, 0, 1, 1]}
    assert result["kinds"]["parameters"] == {"planted": 8, **curves}
    assert result["kinds"]["all"] == {"planted": 43, **curves}
    assert result["unattributed"] == 1
    assert [label, "15", "s", "35", "s", "2"] in map(str.split, report.text(result).splitlines())


@pytest.mark.slow
def test_every_witness():
    assert python("-m", "bench.planted", "verify").count("43 of 43") == 2


@pytest.mark.slow
def test_a_script_is_attributed_to_the_faults_that_make_it_fail(tmp_path):
    tall, scale = "tall_triangle_off_by_one", "negative_scale_moved_past_maximum"
    cases = [
        ("x.tril(-1)", "model(x)", [tall]),
        ("x.tril(-1), (x * -2).amax(1)", "model(x)", [tall, scale]),  # Either is enough.
        ("x.tril(-1), (x * 0 * -2).amax(1)", "model(x)", [tall]),  # The other changes nothing.
        ("x.tril(-1)", "x", []),  # It fails without any fault.
        ("x.tril(1)", "model(x)", []),
    ]
    scripts = [tmp_path / f"{number}.py" for number in range(len(cases))]
    for script, (model, expected, _) in zip(scripts, cases, strict=True):
        script.write_text(SCRIPT.format(model, expected))
    code = 'print([attribution.faults_shown(pathlib.Path(p), "open") for p in sys.argv[1:]])'
    assert python("-c", PRELUDE + code, *scripts).strip() == str([case[2] for case in cases])
