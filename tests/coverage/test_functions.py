import pytest

from neuri.coverage.functions import namespace_of


@pytest.mark.parametrize(
    ("name", "namespace"),
    [
        (b"_ZN2at6native3addERKNS_6TensorE", "at::native"),
        (b"_ZN2at6nativeL5checkEv", "at::native"),
        (b"_ZZN2at6native3addEvENKUlvE_clEv", "at::native"),
        (b"_ZNK2at6Tensor3dimEv", "at"),
        (b"_ZN2at5emptyEv", "at"),
        (b"_ZN4mlir3TFL6ReluOp4foldEv", "mlir::TFL"),
        (b"_ZN3xla12_GLOBAL__N_16Parser3RunEv", "xla"),
        (b"_ZN12_GLOBAL__N_13runEv", "(anonymous)"),
        (b"_ZNSt6vectorIiSaIiEED2Ev", "std"),
        (b"_Z4signi", "(global)"),
        (b"array_add", "(global)"),
        (b"", "(global)"),
    ],
)
def test_a_namespace_is_read_from_a_mangled_name(name, namespace):
    assert namespace_of(name) == namespace
