#!/usr/bin/env bash
# Builds the installed version of NumPy with instrumentation, into a folder for PYTHONPATH.
set -euo pipefail
target=${1:?usage: build-numpy.sh FOLDER}
version=$(python -c 'import numpy; print(numpy.__version__)')
. "$(dirname "$0")/flags.sh"

# No kernels for other processors, which would take most of the time and could not be reached.
python -m pip install "numpy==$version" --no-binary numpy --no-deps --no-cache-dir --target "$target" \
  -Csetup-args=-Dbuildtype=plain -Csetup-args=-Ddisable-optimization=true \
  -Csetup-args=-Dblas=none -Csetup-args=-Dlapack=none -Csetup-args=-Dallow-noblas=true \
  -Ccompile-args=-j"${JOBS:-$(nproc)}"
