# Source this to make the next build of any library an instrumented one. See docs/builds.md.
#
#   COVERAGE   counters (the default), guard or trace-pc guide a campaign; gcov or llvm give lines
#   SANITIZE   address, undefined or address,undefined; none by default
#   OPTIMISE   -O1 by default

case ${COVERAGE:=counters} in
  counters) compiler=clang flags="-fsanitize-coverage=inline-8bit-counters,pc-table" ;;
  guard) compiler=clang flags="-fsanitize-coverage=trace-pc-guard" ;;
  trace-pc) compiler=gcc flags="-fsanitize-coverage=trace-pc" ;;
  gcov) compiler=gcc flags="--coverage" ;;
  llvm) compiler=clang flags="-fprofile-instr-generate -fcoverage-mapping" ;;
  *) echo "COVERAGE must be counters, guard, trace-pc, gcov or llvm" >&2; return 2 ;;
esac

case $compiler in
  clang) export CC=clang CXX=clang++ ;;
  gcc) export CC=gcc CXX=g++ ;;
esac

case $COVERAGE in
  gcov | llvm) link=$flags ;;
  *)
    # With these the library imports anywhere, and not only under neuri.
    link=$(mktemp -d)/callbacks.o
    $CC -O2 -fPIC -c -x c "$(dirname "${BASH_SOURCE[0]}")/../csrc/sancov/callbacks.c" -o "$link" || return
    ;;
esac

if [ -n "${SANITIZE:-}" ]; then
  # The runtime must be a shared one, since Python itself has none.
  sanitize="-fsanitize=$SANITIZE"
  if [ $compiler = clang ]; then
    link+=" -shared-libsan -Wl,-rpath,$(dirname "$(clang -print-libgcc-file-name --rtlib=compiler-rt)")"
    # These two need the C++ part of the runtime in the program itself.
    sanitize+=" -fno-sanitize=vptr,function"
  fi
  flags+=" $sanitize -fno-omit-frame-pointer -g1"
  link+=" $sanitize"
fi

export CFLAGS="${OPTIMISE:--O1} $flags" CXXFLAGS="${OPTIMISE:--O1} $flags" LDFLAGS=$link
unset compiler flags link sanitize
