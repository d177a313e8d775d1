"""Imports six of Keras's applications, and compares the seeds with COMET's.

Usage: python bench/keras_import.py FOLDER. `corpus/keras` renews the shipped seeds.
A saved InceptionResNetV2 has a custom layer, `CustomScaleLayer`, which its seed leaves out.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuri.libraries.keras.adapter import backends

# The layers of the model that COMET synthesises from each (Li et al., arXiv 2208.01508).
COMET = {
    "ResNet50": 28,
    "DenseNet121": 39,
    "InceptionV3": 49,
    "InceptionResNetV2": 41,
    "Xception": 45,
    "MobileNetV2": 62,
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(folder: str) -> None:
    keras = backends.import_keras(backends.chosen())
    print(f"{'model':18} layers  seed  COMET  diversity  CPU s  wall s")
    for name, limit in COMET.items():
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, f"{name.lower()}.keras")
            getattr(keras.applications, name)(weights=None).save(file)
            command = [sys.executable, "-m", "neuri", "import", file, "-o", folder, "--json"]
            cpu, wall = children_seconds(), time.monotonic()
            report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            cpu, wall = children_seconds() - cpu, time.monotonic() - wall
        aspects = report["diversity"].values()
        kept = "/".join(str(sum(each[key] for each in aspects)) for key in ("covered", "possible"))
        sizes = f"{report['model_nodes']:6} {report['nodes']:5} {limit:6}"
        print(f"{name:18} {sizes} {kept:>10} {cpu:6.1f} {wall:7.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
