import pytest

from neuri.oracle.deaths import death_verdict
from neuri.process.death import Death, DeathKind, Frame
from neuri.triage.identity import crash_signature

ABSEIL = "F0000 00:00:1798191307.892003    8704 tensor_shape.cc:45] Check failed: NDIMS == dims()"
OLDER = "2025-01-01 10:00:00.1: F tensorflow/core/tensor_shape.cc:45] Check failed: NDIMS == dims()"


def aborted(last_words, dtype="float"):
    functions = (
        "absl::lts_20250814::log_internal::LogMessageFatal::~LogMessageFatal()",
        "tensorflow::TensorShape::CheckDimsEqual(int) const",
        f"tensorflow::TTypes<{dtype}, 2ul>::Tensor tensorflow::Tensor::tensor<{dtype}, 2ul>()",
        f"tensorflow::(anonymous namespace)::PoolOp<Eigen::ThreadPoolDevice, {dtype}>::Compute(X*)",
    )
    stack = (Frame("libc.so.6", 0, "abort"), *(Frame("libtf.so", 0, each) for each in functions))
    log = f"W0000 00:00:1.5 7 op.cc:9] an earlier case's warning\n{last_words}\n"
    return death_verdict(Death(DeathKind.CRASH, "SIGABRT", native_stack=stack, stderr=log))


@pytest.mark.parametrize("last_words", [ABSEIL, OLDER])
def test_a_failed_check_is_named_by_its_line_and_by_the_kernel_that_caused_it(last_words):
    verdict = aborted(last_words)
    assert verdict.message == "failed CHECK at tensor_shape.cc:45: NDIMS == dims()"
    assert crash_signature(verdict) == "crash in tensorflow::PoolOp::Compute"
    assert crash_signature(aborted(last_words, "double")) == crash_signature(verdict)


def test_any_other_abort_gives_no_clue():
    assert crash_signature(aborted("free(): invalid pointer")) is None
