# Source this in bash to make the next build of any library an instrumented one. See docs/builds.md.
#
#   COVERAGE   counters (the default), guard or trace-pc guide a campaign; gcov or llvm give lines.
#              Kinds of one compiler can be joined, as in counters,llvm
#   SANITIZE   address, undefined or address,undefined; none by default
#   OPTIMISE   -O1 by default

case ${COVERAGE:=counters} in
  counters | guard | llvm | counters,llvm | guard,llvm) CC=clang CXX=clang++ ;;
  trace-pc | gcov | trace-pc,gcov) CC=gcc CXX=g++ ;;
  *)
    echo "COVERAGE must be counters, guard, trace-pc, gcov or llvm," \
      "or counters,llvm, guard,llvm or trace-pc,gcov" >&2
    return 2
    ;;
esac

INSTRUMENT= LDFLAGS=
for kind in ${COVERAGE//,/ }; do
  case $kind in
    gcov) INSTRUMENT+=" --coverage" LDFLAGS+=" --coverage" ;;
    llvm)
      # A process writes no profile unless neuri asks for one. With relocation, the counters can
      # live in that file, where a crash loses none.
      INSTRUMENT+=" -fprofile-instr-generate=/dev/null -fcoverage-mapping"
      INSTRUMENT+=" -mllvm -runtime-counter-relocation"
      LDFLAGS+=" -fprofile-instr-generate"
      ;;
    *)
      INSTRUMENT+=" -fsanitize-coverage=${kind/counters/inline-8bit-counters}"
      INSTRUMENT=${INSTRUMENT/=guard/=trace-pc-guard}
      # With the callbacks inside it, the library imports anywhere, and not only under neuri. The
      # path stays the same, so that a build can be resumed.
      callbacks=${XDG_CACHE_HOME:-$HOME/.cache}/neuri-callbacks.o
      mkdir -p "$(dirname "$callbacks")" || return
      $CC -O2 -fPIC -c "$(dirname "${BASH_SOURCE[0]}")/../csrc/sancov/callbacks.c" -o "$callbacks" || return
      LDFLAGS+=" $callbacks"
      ;;
  esac
done
INSTRUMENT=${INSTRUMENT# } LDFLAGS=${LDFLAGS# }

if [ -n "${SANITIZE:-}" ]; then
  # The checks of vptr need a runtime in the program itself, and Python has none.
  INSTRUMENT+=" -fsanitize=$SANITIZE -fno-sanitize=vptr -fno-omit-frame-pointer -g1"
  LDFLAGS+=" -fsanitize=$SANITIZE -fno-sanitize=vptr"
  if [ $CC = clang ]; then
    LDFLAGS+=" -shared-libsan -Wl,-rpath,$(dirname "$(clang -print-libgcc-file-name --rtlib=compiler-rt)")"
  fi
  export ASAN_OPTIONS=${ASAN_OPTIONS:-detect_leaks=0}  # A build runs the code generators that it makes.
fi

export CC CXX LDFLAGS CFLAGS="${OPTIMISE:=-O1} $INSTRUMENT" CXXFLAGS="$OPTIMISE $INSTRUMENT"
