import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from neuri.errors import UserError
from neuri.libraries import registry
from neuri.libraries.common.library import Library


class Absent(Library):
    name = "absent"
    targets = ("absent.eager",)
    install_command = "pip install absent"

    def version(self):
        return None


def test_targets_lead_to_their_library():
    torch = registry.library("torch")
    assert registry.library_of("torch.inductor") is torch
    assert registry.expand_targets(["torch.script", "torch"])[:2] == ["torch.script", "torch.eager"]
    assert len(registry.expand_targets(["torch.script", "torch"])) == len(torch.targets)
    assert pickle.loads(pickle.dumps(torch)).version() == torch.version()


@pytest.mark.parametrize("misspelt", ["torch.indctor", "inductor"])
def test_a_misspelt_target_gets_the_nearest(misspelt):
    with pytest.raises(UserError, match=r"Did you mean torch\.inductor\?"):
        registry.expand_targets([misspelt])


def test_a_missing_framework_gets_its_install_command():
    with registry.registered(Absent()):
        assert registry.known_library("absent").name == "absent"
        with pytest.raises(UserError, match="pip install absent"):
            registry.library_of("absent.eager")
    with pytest.raises(UserError, match="unknown library"):
        registry.library("absent")


def test_only_loading_imports_torch_and_it_starts_no_thread():
    code = """
import os, sys
from neuri.graph import Graph
from neuri.libraries.registry import library
torch = library("torch")
graph = Graph.parse('''neuri-graph 1 torch
input x: float32[300, 300] grad
y = torch.mm(x, x)
run backward()''')
assert torch.refusal(graph) is None and torch.script(graph) and torch.version()
assert all(path.is_file() for path in torch.native_files())
assert "torch" not in sys.modules
assert torch.load().run(graph).outcome == "valid"
assert len(os.listdir("/proc/self/task")) == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_package_adds_a_library_and_a_broken_one_stops_only_its_own_runs(tmp_path):
    (info := tmp_path / "added-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: added\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[neuri.libraries]\nbroken = absent:Library\nfake = tests.fake_library:FakeLibrary\n"
    )
    code = f"""
import sys
sys.path.append({str(tmp_path)!r})
from neuri.libraries import registry
print(registry.library_of("fake.eager").name)
registry.library_of("broken.eager")
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True)
    assert done.stdout == "fake\n"
    assert "UserError: added adds the library broken as absent:Library" in done.stderr
