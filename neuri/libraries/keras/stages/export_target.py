"""What is known of `keras.onnx` without importing Keras."""

from neuri.graph.program import Call, Program
from neuri.libraries.common.syntax import block
from neuri.libraries.keras.adapter import backends, emit
from neuri.libraries.keras.adapter.policies import fixed_training
from neuri.libraries.keras.stages import export
from neuri.runtimes import onnx
from neuri.runtimes.onnx import script
from neuri.stages.target import Claim, Target, Tuning

TARGET = Target(
    export.NAME,
    (onnx.EXPORTER, onnx.RUNTIME, onnx.OPTIMIZED_RUNTIME),
    ("default", "dynamic"),
    120,
    Tuning(weight=10, usual_seconds=1, batch_size=8, most_nodes=3, has_limits=True),
)


def variants(program: Program) -> list[str]:
    """An export is for inference, and only some dtypes can be passed to it."""
    types = [each.type for each in program.sources] + [t for n in program.nodes for t in n.outputs]
    if any(kind and kind.dtype not in onnx.DTYPES for kind in types):
        return []
    if any(node.layer and fixed_training(node) for node in program.nodes):
        return []
    batches = {each.type.shape[0] for each in program.sources if each.type.shape}
    kept = all(kind.shape[0] in batches for kind in types if kind and kind.shape)
    return ["default", "dynamic"] if len(batches) == 1 and kept else ["default"]


def source(program: Program, claim: Claim) -> str:
    """A reproducer, but for its title."""
    assert claim.pipeline is not None
    variant = claim.pipeline.variant
    main = [
        *script.patience(claim),
        "model, inputs = Model(), list(example_inputs())",
        "expected = [np.array(keras.ops.convert_to_numpy(x)) for x in tensors(model(inputs))]",
        f"exported, arrays = to_onnx(model, inputs, any_batch={variant == 'dynamic'})",
        "print(onnx.printer.to_text(onnx.load_from_string(exported)))",
        f"outputs = {script.call('exported', 'arrays', claim.pipeline.stage)}",
    ]
    if claim.kind.startswith("wrong") and claim.place:
        actual, expected = (f"{name}[{claim.place.number}]" for name in ("outputs", "expected"))
        main += [
            "assert len(outputs) == len(expected)",
            f"np.testing.assert_allclose({actual}, {expected}, rtol=1e-4, atol=1e-5, strict=True)",
        ]
    return emit.KerasEmitter(backends.chosen()).module_source(
        program._replace(plan=(Call("forward"),)),
        block('if __name__ == "__main__":', main),
        portable=True,
        imports=["import tempfile", *script.imports(claim), "import onnx"],
        helpers=[f"{__package__}.export_helpers", script.HELPERS],
    )
