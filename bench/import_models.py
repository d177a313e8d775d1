"""Imports a full-size ResNet-50 and BERT-base, and compares each graph with its original.

The models come from the default configurations of `transformers`, with random weights.

    python bench/import_models.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuri.graph import read_graph
from neuri.graph.outcome import VALID
from neuri.libraries.registry import library

MODELS = {
    "resnet": ("ResNetForImageClassification", "ResNetConfig", "(torch.randn(1, 3, 224, 224),)"),
    "bert": (
        "BertModel",
        "BertConfig",
        "torch.randint(30522, (2, 64)), (torch.arange(64) < torch.tensor([[64], [40]])).long()",
    ),
}
MODEL_FILE = """\
import torch, transformers
def Model(): return transformers.{}(transformers.{}()).eval()
def example_inputs(): return {}
"""


def main() -> None:
    backend = library("torch").load()
    from neuri.libraries.torch.adapter.model_file import ModelFile

    for name, parts in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, f"{name}.py")
            path.write_text(MODEL_FILE.format(*parts))
            start = time.monotonic()
            command = [sys.executable, "-m", "neuri", "import", str(path), "--whole", "-o", scratch]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds = time.monotonic() - start
            graph = read_graph(path.with_suffix(".graph"))
            result, replay = backend.execute(graph.program())
            assert result == VALID, result
            file = ModelFile(path)
            expected = file.model()(*file.inputs()).to_tuple()
            pairs = zip(replay.results, expected, strict=True)
            error = max((ours - theirs).abs().max().item() for ours, theirs in pairs)
            size = sum(each.stat().st_size for each in Path(scratch).glob("*.npy"))
        print(
            f"{name}: {len(graph)} nodes, {size / 1e6:.0f} MB of arrays, "
            f"imported in {seconds:.0f} s, largest difference {error}"
        )


if __name__ == "__main__":
    main()
