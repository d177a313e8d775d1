#!/usr/bin/env bash
# Builds an instrumented CPU wheel from a source tree of PyTorch. See docs/builds.md.
# Running it again goes on where it stopped.
set -euo pipefail
usage="usage: build-pytorch.sh CHECKOUT WHEEL_FOLDER"
checkout=${1:?$usage} wheels=${2:?$usage}
[ -d "$checkout/aten" ] || { echo "$checkout is not a checkout of PyTorch" >&2; exit 2; }
checkout=$(realpath "$checkout") scripts=$(realpath "$(dirname "$0")")
. "$scripts/flags.sh"
# compile.sh and options.cmake give these flags to libtorch_cpu.so alone.
export CMAKE_INSTRUMENT_LDFLAGS=$LDFLAGS
CFLAGS= CXXFLAGS= LDFLAGS=

# Parts that no graph reaches, and other projects' kernels. Set any of them to 1 to keep it.
for part in BUILD_TEST BUILD_BINARY USE_CUDA USE_ROCM USE_XPU \
  USE_DISTRIBUTED USE_KINETO USE_ITT USE_VALGRIND USE_NUMA \
  USE_MKLDNN USE_FBGEMM USE_NNPACK USE_XNNPACK USE_PYTORCH_QNNPACK; do
  export "$part=${!part:-0}"
done

if [ -d "$checkout/debian" ]; then
  # Debian's source takes its dependencies from the system, and leaves out generated files.
  export USE_SYSTEM_LIBS=1 ONNX_NAMESPACE=onnx BLAS=Generic GENERIC_BLAS_LIBRARIES=blas
  LDFLAGS+=" '-Wl,-rpath,\$ORIGIN'"
  serialization=$checkout/torch/csrc/jit/serialization
  [ -e "$serialization/mobile_bytecode_generated.h" ] ||
    flatc --cpp --gen-mutable --scoped-enums -o "$serialization" "$serialization/mobile_bytecode.fbs"
fi

if [ $CC = clang ]; then
  LDFLAGS+=" -fuse-ld=lld"  # The library has millions of sections.
  INSTRUMENT+=" -fsanitize-coverage-ignorelist=$scripts/pytorch/ignored.txt"
  # Otherwise each file describes every unused function of its headers.
  INSTRUMENT+=" -mllvm -limited-coverage-experimental"
fi

# The source and the settings may have changed since the last run. The objects stay.
rm -rf "$checkout/build/precompiled" "$checkout/build/build.ninja"
export CMAKE_PROJECT_INCLUDE=$scripts/pytorch/options.cmake
export CMAKE_CXX_COMPILER_LAUNCHER="$scripts/pytorch/compile.sh;$OPTIMISE;$INSTRUMENT"
MAX_JOBS=${JOBS:-$(nproc)} python -m pip wheel "$checkout" --no-build-isolation \
  --no-deps --verbose --wheel-dir "$wheels"
