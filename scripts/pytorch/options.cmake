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

# PyTorch's own search can pair clang's OpenMP code with gcc's runtime, and the import then fails.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  find_library(CLANG_OPENMP NAMES omp libomp.so.5 REQUIRED)
  set(OpenMP_libomp_LIBRARY "${CLANG_OPENMP}" CACHE FILEPATH "" FORCE)
endif()

# Any other library that was linked with a coverage runtime would write a profile of its own.
if(PROJECT_NAME STREQUAL Torch)
  cmake_language(DEFER CALL target_link_options torch_cpu PRIVATE "SHELL:${CMAKE_INSTRUMENT_LDFLAGS}")
endif()
