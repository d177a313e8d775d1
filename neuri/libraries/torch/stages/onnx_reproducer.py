"""Writes the script that shows a fault of the ONNX exporter, or of ONNX Runtime."""

import textwrap

from neuri.graph.program import Program
from neuri.libraries.common.carried import helper_source
from neuri.libraries.torch.adapter import emit
from neuri.libraries.torch.stages import plan
from neuri.libraries.torch.stages.reproducer import heading
from neuri.runtimes import onnx
from neuri.runtimes.onnx import script
from neuri.stages.target import Claim, Pipeline


def reproducer(program: Program, claim: Claim) -> str:
    assert claim.pipeline is not None
    main = [
        "torch.set_num_threads(1)",
        *script.patience(claim),
        "model = Model().eval()",
        "with torch.no_grad():",
        f"    program = torch.onnx.export(model, example_inputs(), {_options(claim.pipeline)})",
        "print(program.model.graph)",
        "exported = program.model_proto.SerializeToString()",
        "inputs = [onnx_array(x) for x in example_inputs()]",
        f"outputs = {script.call('exported', 'inputs', claim.pipeline.stage)}",
    ]
    if claim.kind.startswith("wrong") and claim.place:
        main += _comparison(program, claim.place.number)
    body = "\n".join(main).replace("example_inputs", plan.calls(program)[0].inputs)
    parts = [
        *helper_source(body, script.HELPERS),
        'if __name__ == "__main__":\n' + textwrap.indent(body, "    "),
    ]
    imports = script.imports(claim)
    source = emit.module_source(program, "\n\n\n".join(parts), portable=True, imports=imports)
    return heading(claim) + source


def _options(pipeline: Pipeline) -> str:
    options = ["dynamo=True"]
    if pipeline.stage == onnx.EXPORTER:
        options.append("optimize=False")
    if pipeline.variant == "dynamic":
        options.append(
            "dynamic_shapes=[[torch.export.Dim.AUTO] * x.ndim for x in example_inputs()]"
        )
    elif pipeline.variant in plan.OPSETS:
        options.append(f"opset_version={plan.OPSETS[pipeline.variant]}")
    return ", ".join(options)


def _comparison(program: Program, number: int) -> list[str]:
    count = len(program.returns)
    lines = [f"assert len(outputs) == {count}"] if count > 1 or number else []
    if number >= count:
        return lines
    index = f"[{number}]" if count > 1 else ""
    return [
        *lines,
        emit.SEED_STATEMENT,
        f"expected = onnx_array(Model().eval()(*example_inputs()){index})",
        'print("eager:", expected)',
        f'print("ONNX:", outputs[{number}])',
        f"torch.testing.assert_close(outputs[{number}], expected, equal_nan=True)",
    ]
