#!/usr/bin/env bash
# Builds an instrumented CPU wheel from a recursive checkout of PyTorch. See docs/builds.md.
set -euo pipefail
usage="usage: build-pytorch.sh CHECKOUT WHEEL_FOLDER"
checkout=${1:?$usage} wheels=${2:?$usage}
[ -d "$checkout/aten" ] || { echo "$checkout is not a checkout of PyTorch" >&2; exit 2; }
. "$(dirname "$0")/flags.sh"

# What no graph reaches. Set any of them to 1 to keep it.
for part in BUILD_TEST USE_CUDA USE_ROCM USE_XPU USE_DISTRIBUTED USE_KINETO; do
  export "$part=${!part:-0}"
done
# The release flags come last, and would otherwise bring back -O3.
export CMAKE_C_FLAGS_RELEASE="$OPTIMISE -DNDEBUG" CMAKE_CXX_FLAGS_RELEASE="$OPTIMISE -DNDEBUG"
MAX_JOBS=${JOBS:-$(nproc)} python -m pip wheel "$(realpath "$checkout")" --no-build-isolation \
  --no-deps --verbose --wheel-dir "$wheels"
