# Read by PyTorch's CMake before its own files, for what no variable of the environment can set.

# Each vector instruction set would compile all the kernels again. So the checks for them fail.
foreach(language C CXX)
  foreach(kind AVX AVX2 AVX512)
    foreach(attempt 1 2 3)
      set(${language}_HAS_${kind}_${attempt} 0 CACHE INTERNAL "")
    endforeach()
  endforeach()
endforeach()

# Debian's source turns this on, and a wheel would then hold each library three times.
set(HAVE_SOVERSION OFF CACHE BOOL "")
