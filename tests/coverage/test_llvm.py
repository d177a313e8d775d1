import pytest

from neuri.coverage.elf import Function
from neuri.coverage.llvm import split_off_llvm

LLVM = [
    ("_ZN4llvm16GOFFObjectWriterD1Ev", ""),
    ("_ZN4mlir6linalg8Conv2DOp6verifyEv", ""),
    ("_ZN4mlir23RegisteredOperationName5ModelINS_4NVVM9BarrierOpEED0Ev", ""),
    ("_ZN12_GLOBAL__N_111DAGCombiner5visitEPN4llvm6SDNodeE", "DAGCombiner.cpp"),
    ("_ZL7isSplatj", "DAGCombiner.cpp"),
    ("_ZN4mlir9OpBuilder6insertEPNS_9OperationE", "legalize_tf.cc"),
]
OWN = [
    ("_ZN4mlir2TF5SubOp4foldEv", ""),
    ("_ZN4mlir23RegisteredOperationName5ModelINS_3TFL6ReluOpEED0Ev", ""),
    ("_ZN4mlir9stablehlo5AddOp6verifyEv", "StablehloOps.cpp"),
    ("_ZN4mlir12_GLOBAL__N_18FoldPass14runOnOperationEv", "fold_pass.cc"),
    ("_ZN3xla3cpu9IrEmitter4EmitEPN4llvm5ValueE", ""),
    ("_ZN12_GLOBAL__N_17RewriteEPN4mlir9OperationE", "legalize_tf.cc"),
    ("_ZL6helperi", "Activation.cpp"),
    ("_ZNSt6vectorIiSaIiEED2Ev", ""),
]


@pytest.mark.parametrize(("side", "expected"), [(0, OWN), (1, LLVM)])
def test_dialects_and_passes_stay_with_the_library(side, expected):
    functions = [Function(0, 1, name.encode(), source.encode()) for name, source in LLVM + OWN]
    found = split_off_llvm(functions)[side]
    assert [(each.name.decode(), each.source.decode()) for each in found] == expected
