import os

import pytest

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.torch import TorchLibrary
from neuri.process import sanitizers
from neuri.process.watched import standalone, watched_files, watching
from tests.builds import patches


def test_only_the_tensor_operators_of_a_watched_file_are_allowed():
    library, graph = TorchLibrary(), Graph.parse(patches.graph())
    assert "--watch" in library.refusal(graph)
    with watching([patches.built("gcov")]):
        assert library.custom_apis() == {"torch.ops.patches.unfold", "torch.ops.patches.scale"}
        assert library.refusal(graph) is None
        assert f'torch.ops.load_library("{watched_files()[0]}")' in library.script(graph)
        assert "single words" in library.refusal(Graph.parse(patches.graph(arguments='"a/b"')))
        assert not library.allows("torch.ops.aten.from_file")
    assert library.refusal(graph) is not None


def test_the_runtimes_are_preloaded_for_a_while(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    with watching([patches.built("asan", operators=False)]):
        first, *others = os.environ["LD_PRELOAD"].split(":")
        assert "asan" in first and os.path.isfile(first) and "libm.so.6" in others
        assert standalone("# Title\nrun()\n", "crash (SIGSEGV)").startswith("# Title\nimport os\n")
        assert standalone("run()\n", "RuntimeError: of PyTorch itself") == "run()\n"
    assert (os.environ["LD_PRELOAD"], watched_files()) == ("libm.so.6", ())


@pytest.mark.parametrize(("content", "why"), [(None, "No such file"), ("text", "not a shared")])
def test_a_file_that_cannot_be_watched_is_refused(tmp_path, content, why):
    if content:
        (tmp_path / "lib.so").write_text(content)
    with pytest.raises(UserError, match=why), watching([tmp_path / "lib.so"]):
        pass


def test_the_users_options_win_and_are_not_repeated(monkeypatch):
    monkeypatch.setenv("UBSAN_OPTIONS", "suppressions=mine")
    first = sanitizers.options()
    assert first["UBSAN_OPTIONS"].endswith(":suppressions=mine")
    for name, value in first.items():
        monkeypatch.setenv(name, value)
    assert sanitizers.options() == first


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60 at pc 0x7f\n"
            "READ of size 4 at 0x60 thread T0\n",
            ("AddressSanitizer: heap-use-after-free (read)", "", False),
        ),
        (
            "==7==ERROR: AddressSanitizer: negative-size-param: (size=-4)\n",
            ("AddressSanitizer: negative-size-param", "", False),
        ),
        (
            "==7==ERROR: AddressSanitizer: requested allocation size 0xff (0x800 after)\n",
            ("AddressSanitizer: requested allocation size 0xff", "", True),
        ),
        (
            "/src/ops/pool.cpp:12:30: runtime error: division by zero\n",
            ("UndefinedBehaviorSanitizer: division by zero", "pool.cpp:12", False),
        ),
        ("==7==WARNING: AddressSanitizer failed to allocate 0xff bytes\n", None),
    ],
)
def test_reports_are_read(output, expected):
    assert sanitizers.read_report(f"An earlier line.\n{output}") == expected
