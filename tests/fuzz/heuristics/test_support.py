import os

from neuri.fuzz.heuristics.support import Support
from neuri.graph import Graph


def graphs(dtype, *names, plan="forward"):
    lines = [f"t{n + 1}: {dtype}[2] = lib.{name}(t{n})" for n, name in enumerate(names)]
    body = "\n".join([*lines, f"run {plan}()"])
    return [
        Graph.parse(f"neuri-graph 1 lib\ninput t0: {dtype}[2] grad = normal(seed={seed})\n{body}")
        for seed in range(200)
    ]


def avoided(support, *arguments, **options):
    return sum(map(support.avoids, graphs(*arguments, **options))) / 200


def test_the_operator_that_a_refusal_names_is_avoided_with_that_dtype_alone():
    support = Support()
    support.note_pass(graphs("float32", "Erf")[0])
    support.note_pass(graphs("float64", "Add")[0])
    support.note_refusal(graphs("float64", "Add", "Erf")[0], "'lib.Erf' has no kernel")
    assert avoided(support, "float64", "Erf", "Add") > 0.97
    assert avoided(support, "float32", "Erf") == avoided(support, "float64", "Add") == 0


def test_a_refusal_that_names_nothing_falls_on_what_has_never_passed():
    support = Support()
    support.note_pass(graphs("float32", "Add")[0])
    support.note_refusal(graphs("float32", "Add", plan="backward")[0], "no kernel for AddGrad")
    assert avoided(support, "float32", "Add", plan="backward") > 0.97
    assert avoided(support, "float32", "Add") == 0


def test_what_a_worker_learns_outlives_it():
    support = Support()
    if not (worker := os.fork()):
        support.note_refusal(graphs("float16", "Erf")[0], "Erf")
        os._exit(0)
    os.waitpid(worker, 0)
    assert avoided(support, "float16", "Erf") > 0.97
