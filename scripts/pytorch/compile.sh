#!/usr/bin/env bash
# CMake's launcher for PyTorch's C++ files: compile.sh OPTIMISE INSTRUMENT COMPILER ARGUMENT...
#
# PyTorch puts its own -O2 and -O3 after any flags that it is given, so ours are added here.
# Only libtorch_cpu.so is instrumented, since that is the library which neuri measures.
set -u
optimise=$1 instrument=$2
shift 2
case " $* " in
  *" -Dtorch_python_EXPORTS "*) header=python instrument= ;;
  *" -DCPU_CAPABILITY="*) header=kernel ;;
  *" -Dtorch_cpu_EXPORTS "*" -c "*/torch/csrc/*) header=csrc ;;
  *" -Dtorch_cpu_EXPORTS "*) header=aten ;;
  *) exec "$@" ;;
esac
read -ra ours <<<"-w $optimise $instrument"
[[ $1 == *clang* ]] || exec "$@" "${ours[@]}"

# Parsing headers is five sixths of the work on a typical file, so they are precompiled.
# CMake ends each command with: -MD -MT OBJECT -MF DEPENDENCIES -o OBJECT -c SOURCE.
common=()
for word in "${@:1:$#-9}"; do
  [[ $word == -DTORCH_ASSERT_* ]] || common+=("$word")
done
mkdir -p precompiled
precompiled=precompiled/$header-$(md5sum <<<"${common[*]} ${ours[*]}" | cut -c1-8).pch
(
  flock 9
  [ -e "$precompiled" ] || "${common[@]}" "${ours[@]}" -fpch-instantiate-templates \
    -x c++-header "$(dirname "$0")/$header.h" -o "$precompiled"
) 9>"$precompiled.lock"
# A few files define names that clash with headers which they do not include.
"$@" "${ours[@]}" -include-pch "$precompiled" 2>/dev/null || exec "$@" "${ours[@]}"
