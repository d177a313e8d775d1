"""What PyTorch's exceptions mean. `neuri.stages.errors` says how to read the tables."""

from neuri.graph.outcome import Outcome
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable

ASSERTIONS = ErrorTable(
    # Some assertions only say what is not there yet, or tell the caller what not to do.
    (Outcome.UNSUPPORTED, r"\bNYI\b|For now, this is not supported|is currently only supported"),
    (Outcome.INVALID, r"(?s)INTERNAL ASSERT.*is not allowed\. Please ensure"),
    (Outcome.FAULT, r"INTERNAL ASSERT"),
)

# Eager mode also says "not supported" of a wrong argument, so it has no `LIMIT_WORDS`.
EAGER = ErrorTable(
    ASSERTIONS,
    # Only here, since Dynamo asks for a bug report even where it declares a limit.
    (Outcome.FAULT, r"(?i)please report a bug"),
    (Outcome.UNSUPPORTED, r"not implemented for|is not implemented"),
    COMMON_LIMITS,
)

COMPILERS = ErrorTable(
    ASSERTIONS,
    (
        Outcome.UNSUPPORTED,
        r"^\w*(Unsupported|NotImplemented|NotSupported|DataDependent|DynamicOutputShape|UserError|"
        r"ConstraintViolation|FrontendError|MissingOperator|RecompileLimit|UncapturedHigherOrderOp)",
    ),
    # PyTorch's compilers declare no limit with a TypeError, whatever its words.
    (Outcome.INVALID, r"^TypeError:"),
    # What `torch.export` and `torch.jit.trace` refuse of a model.
    (Outcome.UNSUPPORTED, r"(?i)frozen storage|cannot input a tensor|which is not a known type"),
    # TorchScript takes a parameter without an annotation for a tensor, as it is documented to.
    (Outcome.UNSUPPORTED, r"Expected a value of type 'Tensor \(inferred\)'"),
    # An error that tells the model's author what to do instead declares a limit.
    (Outcome.UNSUPPORTED, r"(?i)\b(please|pls),? (register|wrap|rewrite|mark|annotate|specify)\b"),
    (Outcome.UNSUPPORTED, r"(?i)(must|should) be registered as|if you need this functionality"),
    # So does one that forbids something, since eager mode has run the same model.
    (Outcome.UNSUPPORTED, r"(?i)currently (banned|not allowed|cannot)|we don't capture"),
    (Outcome.UNSUPPORTED, r"(?i)\bmutat.*(not allowed|during export)"),
    (Outcome.UNSUPPORTED, r"this behavior is banned in compile"),
    # "Only 4D inputs are supported", from Python. A kernel's RuntimeError may say the same of an
    # operand that the compiler got wrong.
    (Outcome.UNSUPPORTED, r"(?i)^(Assertion|Value)Error: .*\bonly\b.* (is|are) (\w+ )?supported"),
    # `torch.compile(fullgraph=True)` says so when it is turned off, as by TORCH_COMPILE_DISABLE.
    (Outcome.UNSUPPORTED, r"found no compiled frames"),
    # A guess about an extent that depends on data, such as `u0 >= 1`, proved wrong.
    (Outcome.UNSUPPORTED, r"Runtime assertion failed for expression .*\bu\d"),
    COMMON_LIMITS,
    LIMIT_WORDS,
)

ONNX_EXPORTER = ErrorTable((Outcome.UNSUPPORTED, r"No ONNX function found"), COMPILERS)
