// Precompiled for the Python bindings.
#include <torch/csrc/python_headers.h>
#include <ATen/ATen.h>
#include <ATen/NativeFunctions.h>
#include <torch/csrc/jit/python/pybind_utils.h>
#include <torch/csrc/utils/python_arg_parser.h>
