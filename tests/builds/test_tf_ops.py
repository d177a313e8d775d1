import importlib.util
import subprocess
from pathlib import Path

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import VALID
from neuri.libraries.tf import TensorFlowLibrary
from neuri.process import Server
from neuri.process.watched import watching
from tests.builds.patches import HERE

TENSORFLOW = importlib.util.find_spec("tensorflow")
GRAPH = (
    "neuri-graph 1 tf\ninput x: float32[2]\ny = tf.raw_ops.PassOn(image=x, kernel=2)\nreturn y\n"
)


def run_both_ways(backend, channel, graph, script):
    import tensorflow as tf

    result = backend.run(graph)
    del tf.raw_ops.PassOn  # The script has to load it for itself.
    exec(script, names := {"__name__": "model"})
    [x] = names["example_inputs"]()
    return result, bool(tf.reduce_all(names["model"](x) == x))


@pytest.mark.skipif(TENSORFLOW is None, reason="TensorFlow is not installed")
@pytest.mark.slow
def test_the_stateless_ops_of_a_watched_file_run_in_graphs_and_scripts(tmp_path):
    home, file = Path(TENSORFLOW.origin).parent, tmp_path / "libops.so"
    options = ["-shared", "-fPIC", f"-I{home / 'include'}", f"-Wl,-rpath,{home}"]
    linked = [home / "libtensorflow_framework.so.2", home / "libtensorflow_cc.so.2"]
    subprocess.run(["c++", *options, HERE / "tf_ops.cpp", *linked, "-o", file], check=True)
    library, graph = TensorFlowLibrary(), Graph.parse(GRAPH)
    assert "not an allowed" in library.refusal(graph)
    with watching([file]), Server(library.load) as server:
        assert library.custom_apis() == {"tf.raw_ops.PassOn"}
        assert server.run(run_both_ways, graph, library.script(graph), seconds=60) == (VALID, True)
