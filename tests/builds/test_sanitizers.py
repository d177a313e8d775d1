import ctypes
from pathlib import Path

import pytest

from neuri.fuzz.settings import Strategy
from neuri.oracle import Kind
from neuri.oracle.deaths import death_verdict
from neuri.process import Limits, Server
from neuri.process.watched import watching
from neuri.triage.identity import crash_signature
from tests.builds import meters, patches
from tests.builds.hunt import hunt
from tests.coverage.sample import needs_traps

pytestmark = needs_traps


@pytest.mark.slow
def test_guidance_finds_the_hidden_write(tmp_path):
    _, [finding] = hunt(tmp_path / "guided", Strategy.GUIDED, 1, until=lambda now: now.findings > 0)
    symptom = "AddressSanitizer: heap-buffer-overflow (write)"
    assert finding.title == f"[eager] unfold: {symptom}; needs an extent of 1"
    # Triage has run the script, which failed.
    script = Path(tmp_path, "guided", "out", finding.reproducer)
    assert "libclang_rt.asan" in script.read_text() and "load_library" in script.read_text()
    assert "patches::with_tail" in script.with_name("report.md").read_text()


def overflow(library, channel, window):
    meters.unfold(library, window, spare=0)


def shift(library, channel):
    library["_ZN7patches5scaleEii"](1, 40)


def allocate(library, channel):
    ctypes.CDLL(None)["_Znwm"](ctypes.c_size_t(3 << 30))  # operator new


def test_reports_are_grouped_by_their_place_and_a_lack_of_memory_is_none():
    file, last = patches.built("asan", "-fsanitize=undefined", operators=False), meters.LADDER[-1]
    limits = Limits(memory=1 << 30)
    with watching([file]), Server(ctypes.CDLL, str(file), limits=limits) as server:
        windows = [last._replace(dilation=2, width=width) for width in (512, 1024)]
        first, second = (death_verdict(server.run(overflow, w, seconds=20)) for w in windows)
        undefined = death_verdict(server.run(shift, seconds=20))
        starved = death_verdict(server.run(allocate, seconds=20))
    assert crash_signature(first) == crash_signature(second) and first.origin.startswith(
        "patches::with_tail"
    )
    assert undefined.message.startswith("UndefinedBehaviorSanitizer: shift exponent 40")
    assert undefined.origin.startswith("kernels.cpp:")
    assert starved.kind is Kind.MEMORY
