# Source this in bash to make the next build of any library an instrumented one. See docs/builds.md.
#
#   COVERAGE   counters (the default), guard or trace-pc guide a campaign; gcov or llvm give lines
#   SANITIZE   address, undefined or address,undefined; none by default
#   OPTIMISE   -O1 by default

case ${COVERAGE:=counters} in
  counters) CC=clang CXX=clang++ INSTRUMENT="-fsanitize-coverage=inline-8bit-counters,pc-table" ;;
  guard) CC=clang CXX=clang++ INSTRUMENT="-fsanitize-coverage=trace-pc-guard" ;;
  trace-pc) CC=gcc CXX=g++ INSTRUMENT="-fsanitize-coverage=trace-pc" ;;
  gcov) CC=gcc CXX=g++ INSTRUMENT="--coverage" ;;
  llvm) CC=clang CXX=clang++ INSTRUMENT="-fprofile-instr-generate -fcoverage-mapping" ;;
  *) echo "COVERAGE must be counters, guard, trace-pc, gcov or llvm" >&2; return 2 ;;
esac

case $COVERAGE in
  gcov | llvm) LDFLAGS=$INSTRUMENT ;;
  *)
    # With the callbacks inside it, the library imports anywhere, and not only under neuri. The
    # path stays the same, so that a build can be resumed.
    LDFLAGS=${XDG_CACHE_HOME:-$HOME/.cache}/neuri-callbacks.o
    mkdir -p "$(dirname "$LDFLAGS")" || return
    $CC -O2 -fPIC -c "$(dirname "${BASH_SOURCE[0]}")/../csrc/sancov/callbacks.c" -o "$LDFLAGS" || return
    ;;
esac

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
