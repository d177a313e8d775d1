import pytest

from neuri.graph import Graph
from neuri.libraries.keras.adapter import plan
from neuri.libraries.keras.executor.steps import Steps, Weight
from neuri.stages.observation import Phase, Reach, Role

PROGRAM = Graph.parse("""neuri-graph 1 keras
input x: int32[2, 2] = integers(0, 6)
a = keras.layers.Embedding(input_dim=6, output_dim=2)(x)
b = keras.layers.Dense(units=2)(a)
c = keras.layers.Add()([a, b])
run train(steps=1, optimizer="Adam")""").program()
WEIGHTS = [Weight(0, "embeddings", True, "float32"), Weight(1, "kernel", True, "float32")]


def steps(phase):
    [call] = plan.calls(PROGRAM)
    return [step for step in Steps(PROGRAM, WEIGHTS, 0).of(call) if step.phase is phase]


def test_a_backward_step_reads_the_gradient_of_every_successor():
    edges = plan.edges(PROGRAM)
    arriving = [each for each in steps(Phase.BACKWARD)[-1].reads if each.role is Role.GRADIENT]
    assert [edges[each.number].reader for each in arriving] == [1, 2]


def test_each_layer_says_how_far_an_extreme_operand_reaches():
    assert [step.reach for step in steps(Phase.FORWARD)] == [Reach.ALL, Reach.SAMPLE, Reach.ELEMENT]


def test_a_sparse_update_is_one_cause_for_all_optimisers():
    apis = [step.api for step in steps(Phase.UPDATE)]
    assert apis == ["keras.layers.Embedding", "keras.optimizers.Adam"]


@pytest.mark.parametrize(
    ("method", "dtype", "portable"),
    [
        ("bicubic", "float32", False),
        ("lanczos5", "bool", False),
        ("bilinear", "float32", True),
        ("nearest", "int32", True),
    ],
)
def test_bicubic_kernels_and_interpolated_integers_are_left_to_the_backend(method, dtype, portable):
    program = Graph.parse(f"""neuri-graph 1 keras
input x: {dtype}[1, 2, 2, 1]
a: {dtype}[1, 4, 4, 1] = keras.layers.UpSampling2D(interpolation="{method}")(x)
run backward()""").program()
    [call] = plan.calls(program)
    assert {x.portable for x in Steps(program, [], 0).of(call) if x.node == 0} == {portable}
