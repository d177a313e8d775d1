#!/usr/bin/env bash
# Builds an instrumented CPU wheel from a checkout of TensorFlow. See docs/builds.md.
set -euo pipefail
usage="usage: build-tensorflow.sh CHECKOUT WHEEL_FOLDER"
checkout=${1:?$usage} wheels=$(realpath -m "${2:?$usage}")
[ -d "$checkout/tensorflow/core" ] || { echo "$checkout is not a checkout of TensorFlow" >&2; exit 2; }
# Bazel fetches a clang of its own, and the build imports its libraries with no runtime preloaded.
if [[ -n ${SANITIZE:-} || ! ${COVERAGE:-counters} =~ ^(counters|guard)$ ]]; then
  echo "for TensorFlow, COVERAGE must be counters or guard, and SANITIZE must be unset" >&2
  exit 2
fi
. "$(dirname "$0")/flags.sh"
callbacks=$LDFLAGS
unset CC CXX CFLAGS CXXFLAGS LDFLAGS

# TensorFlow, TFLite and XLA, without LLVM and the other dependencies.
files='^//tensorflow/.*,.*xla//.*'
cd "$checkout"
# Outside the sandbox, so that the linker finds the callbacks.
bazel build //tensorflow/tools/pip_package:wheel --jobs="${JOBS:-$(nproc)}" --spawn_strategy=local \
  --repo_env=USE_PYWRAP_RULES=1 --repo_env=WHEEL_NAME=tensorflow_cpu \
  --repo_env=HERMETIC_PYTHON_VERSION="$(python -c 'import sysconfig as s; print(s.get_python_version())')" \
  --per_file_copt="$files@$OPTIMISE,${INSTRUMENT//,/\\,}" --linkopt="$callbacks"
mkdir -p "$wheels"
cp bazel-bin/tensorflow/tools/pip_package/wheel_house/*.whl "$wheels"
