"""The Python for the circumstances of a call. Scripts hold it, and the executor runs it."""

import re

from neuri.graph.program import Call, Program
from neuri.libraries.common.syntax import block

UNWRAPPED = 'getattr(model, "_orig_mod", model)'

_HOOKS = {
    "forward": "register_forward_hook(negate_output)",
    "pre": "register_forward_pre_hook(negate_input)",
}
_GRAD_MODES = {
    "on": "torch.enable_grad()",
    "off": "torch.no_grad()",
    "inference": "torch.inference_mode()",
}
# By default Dynamo does not look for hooks that are added after it has compiled, and says so.
_SEEING_HOOKS = "torch._dynamo.config.patch(skip_nnmodule_hook_guards=False)"
_MODULE_HOOK = re.compile(r"\.register_(forward|full_backward)\w*_hook\(")


def numbers_in(program: Program, results: str) -> str:
    """An expression for the tensors in a model's results. Code may return any object."""
    return f"outline({results})[1]" if program.code else results


def preparation(program: Program, step: int, results: str = "outputs") -> list[str]:
    """The statements before a step's first call. They see `model`, `inputs` and `results`."""
    options, outputs, lines = program.plan[step].kwargs, numbers_in(program, results), []
    if step and options.get("write"):
        lines.append(f"overwrite({outputs})")
    if "training" in options:
        lines.append("model.train()" if options["training"] else "model.eval()")
    if options.get("hook") in _HOOKS:
        lines.append(f"hook = first_layer(model).{_HOOKS[options['hook']]}")
    elif "hook" in options and any(x.kwargs.get("hook") in _HOOKS for x in program.plan[:step]):
        lines.append("hook.remove()")
    if "before" in options:
        lines.append(f"{options['before']}({UNWRAPPED})")
    if step and options.get("feed"):
        lines.append(f"inputs = fed_back(inputs, {outputs})")
    return lines


def contexts(program: Program, step: int) -> list[str]:
    """The context managers around a step's forward pass."""
    options = program.plan[step].kwargs
    found = [_SEEING_HOOKS] if any(_adds_a_hook(program, x) for x in program.plan) else []
    if "grad_mode" in options:
        found.append(_GRAD_MODES[options["grad_mode"]])
    if "autocast" in options:
        device = "torch.get_default_device().type"
        found.append(f"torch.autocast({device}, torch.{options['autocast'].name})")
    return found


def _adds_a_hook(program: Program, step: Call) -> bool:
    """Between calls: by its keyword, or by the function of the code that it runs first."""
    if "hook" in step.kwargs:
        return True
    if "before" not in step.kwargs:
        return False
    function = re.search(rf"(?m)^def {step.kwargs['before']}\(.*(\n( .*)?)*", program.code)
    return bool(function and _MODULE_HOOK.search(function[0]))


def in_contexts(program: Program, step: int, statement: str, no_grad: bool = False) -> str:
    """With `no_grad`, gradients are off unless the step says otherwise."""
    off = no_grad and "grad_mode" not in program.plan[step].kwargs
    found = [_GRAD_MODES["off"]] * off + contexts(program, step)
    return block(f"with {', '.join(found)}:", [statement]) if found else statement
