"""The vote on the real backends, with faults planted in Keras."""

import numpy as np
import pytest

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.plan import LOSSES, OPTIMIZERS
from neuri.oracle import Kind
from neuri.stages.stage import Claim
from neuri.triage import Duplicate, Finding, Investigator, Suspect
from neuri.triage.confirmation import shows
from neuri.triage.executor import RemoteExecutor
from tests.libraries.keras.stages.planted_keras import SLOPES, PlantedKeras, observed_by_script
from tests.pipelines import through

pytestmark = pytest.mark.skipif(
    KerasLibrary().version() is None or len(backends.installed()) < 3,
    reason="needs Keras with torch, tensorflow and jax",
)

VOTE = through("keras", "backends")
LEAKY = "keras.layers.LeakyReLU"


def model(middle=f"{LEAKY}(negative_slope=0.3)", plan="backward()"):
    """The layer in the middle feeds two others, so its gradient is a sum."""
    return Graph.parse(f"""neuri-graph 1 keras
input x: float32[2, 3] = normal()
a: float32[2, 4] = keras.layers.Dense(units=4)(x)
b: float32[2, 4] = {middle}(a)
c: float32[2, 4] = keras.layers.Activation(activation="tanh")(b)
d: float32[2, 4] = keras.layers.Add()([b, c])
return d
run {plan}""")


def planted(fault, plan="backward()"):
    return model(f"{LEAKY}(negative_slope={SLOPES[fault]})", plan)


@pytest.fixture(scope="module")
def investigator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras")
    with Investigator(
        PlantedKeras(), folder / "findings", folder / "cache", Rules("keras")
    ) as made:
        made.executor.warm_up("keras")
        yield made


@pytest.fixture
def judge(investigator):
    def verdict(graph, target="keras", pipeline=VOTE):
        return investigator.executor.judge(target, pipeline, [graph], 600)[0]

    return verdict


PLANTED = {
    "forward": (planted("value"), "torch", "forward", LEAKY),
    "loss": (
        model(plan='train(steps=1, loss="Huber")'),
        "tensorflow",
        "loss",
        "keras.losses.Huber",
    ),
    "gradient": (planted("gradient"), "jax", "backward", LEAKY),
    "optimiser": (
        model(plan='train(steps=2, optimizer="Adagrad")'),
        "jax",
        "update",
        "keras.optimizers.Adagrad",
    ),
    "statistics": (
        model("keras.layers.BatchNormalization(momentum=0.5)"),
        "jax",
        "forward",
        "keras.layers.BatchNormalization",
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_blames_backend_phase_and_step_and_the_script_shows_it(judge, investigator, name):
    graph, backend, phase, api = PLANTED[name]
    verdict = judge(graph)
    assert (verdict.outcome, verdict.kind) == (Outcome.FAULT, Kind.VALUE)
    blame = verdict.blame
    assert (blame.voters, blame.phase, blame.api) == ((backend,), phase, api)

    library = investigator.executor.library
    claim = Claim("title", VOTE, verdict.kind, verdict.place, blame=blame)
    panel = library.targets["keras"].panels["default"]
    voters = sorted(panel, key=lambda voter: voter.name != backend)
    script = library.reproducer(graph, claim)
    odd, first, second = investigator.executor._ask(600, observed_by_script, script, voters)
    assert np.allclose(first, second, atol=1e-5)
    assert not np.allclose(odd, first, atol=1e-3)


def test_a_wrong_shape_is_blamed_and_not_the_layer_that_trips_over_it(judge):
    graph = Graph.parse(f"""neuri-graph 1 keras
input x: float32[2, 3] = normal()
a = {LEAKY}(negative_slope={SLOPES["shape"]})(x)
b = keras.layers.Add()([a, x])""")
    verdict = judge(graph)
    assert (verdict.kind, verdict.blame.who, verdict.blame.node) == (Kind.SHAPE, "tensorflow", 0)


def test_an_exception_is_a_fault_and_a_declared_limit_is_not(judge):
    verdict = judge(planted("exception"))
    assert (verdict.kind, verdict.blame.who, verdict.blame.api) == (Kind.EXCEPTION, "jax", LEAKY)
    verdict = judge(planted("limit", "forward()"))
    assert verdict.outcome is Outcome.UNSUPPORTED
    assert verdict.message.startswith("tensorflow: ")


def test_a_death_costs_one_case_and_names_the_backend(judge):
    assert judge(model(plan="forward()")).outcome is Outcome.VALID
    verdict = judge(planted("hang", "forward()"), "impatient")
    assert (verdict.kind, verdict.blame.who) == (Kind.HANG, "torch")
    verdict = judge(planted("crash", "forward()"))
    assert (verdict.kind, verdict.blame.who) == (Kind.CRASH, "tensorflow")
    assert judge(model(plan="forward()")).outcome is Outcome.VALID


def test_backends_agree_on_dropout_losses_and_optimisers(judge):
    optimizers = [each for each in OPTIMIZERS if each != "Adagrad"] * 2
    losses = [each for each in LOSSES if each != "Huber"]
    noises = ["Dropout(rate=0.5)", "GaussianNoise(stddev=1.0)", "AlphaDropout(rate=0.5)"] * 4
    for loss, optimizer, noise in zip(losses, optimizers, noises, strict=True):
        plan = f'train(steps=2, loss="{loss}", optimizer="{optimizer}")'
        verdict = judge(model(f"keras.layers.{noise}", plan))
        assert (verdict.outcome, verdict.dismissed) == (Outcome.VALID, None), plan


def test_a_tie_is_dismissed(judge):
    verdict = judge(
        Graph.parse("""neuri-graph 1 keras
input x: float32[2, 3] = normal()
input same: float32[2, 3] = normal()
a = keras.layers.Maximum()([x, same])
run backward()""")
    )
    assert (verdict.outcome, verdict.dismissed) == (Outcome.VALID, "rounding")


def test_compiled_training_is_compared_with_eager(judge):
    pipeline = through("keras", "compiled", "tf.function")
    plan = 'train(steps=2, optimizer="Adam")'
    assert judge(model(plan=plan), "keras.compiled", pipeline).outcome is Outcome.VALID
    blame = judge(planted("compiled gradient", plan), "keras.compiled", pipeline).blame
    assert (blame.voters, blame.phase, blame.api) == (("tf.function",), "backward", LEAKY)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["forward", "gradient", "loss", "optimiser"])
def test_a_short_script_fails_only_while_the_fault_is_planted(judge, investigator, tmp_path, name):
    layer, plan = {
        "forward": (f"{LEAKY}(negative_slope={SLOPES['value']})", "forward()"),
        "gradient": (f"{LEAKY}(negative_slope={SLOPES['gradient']})", "backward()"),
        "loss": ("keras.layers.Dense(units=2)", 'train(steps=1, loss="Huber")'),
        "optimiser": ("keras.layers.Dense(units=2)", 'train(steps=2, optimizer="Adagrad")'),
    }[name]
    text = f"neuri-graph 1 keras\ninput x: float32[2, 3] = normal()\ny = {layer}(x)\nrun {plan}"
    graph = investigator.executor.typed(Graph.parse(text), 60)
    verdict = judge(graph)
    claim = Claim("title", VOTE, verdict.kind, verdict.place, blame=verdict.blame, short=True)
    endings = []
    for library in PlantedKeras(), KerasLibrary():
        (tmp_path / "repro.py").write_text(script := library.reproducer(graph, claim))
        assert script.count("\n") < 40
        endings.append(investigator.executor.run_script(tmp_path / "repro.py", 600))
    assert shows(verdict, endings[0], is_short=True), endings[0]
    assert endings[1][0] == 0, endings[1]


@pytest.mark.slow
def test_triage_files_one_layer_and_knows_it_again(judge, investigator):
    graph = planted("gradient", 'train(steps=2, optimizer="Adam")')
    suspect = Suspect(graph, "keras", judge(graph))
    finding = investigator.investigate(suspect)
    assert isinstance(finding, Finding)
    assert finding.title == "[jax, backward] LeakyReLU: wrong gradient"
    assert (finding.stage, finding.node, finding.nodes) == ("jax", LEAKY, 1)
    assert investigator.investigate(suspect) == Duplicate(finding.id)
    # The same layer, on another backend and in another phase, has another cause.
    assert not investigator.known.duplicate(Suspect(graph, "keras", judge(planted("value"))))


@pytest.mark.slow
@pytest.mark.parametrize("disabled", ["0", "1"])
def test_a_compiler_that_is_turned_off_casts_no_vote(tmp_path, monkeypatch, disabled):
    monkeypatch.setenv("TORCH_COMPILE_DISABLE", disabled)
    with RemoteExecutor(KerasLibrary(), tmp_path, []) as executor:
        [verdict] = executor.judge(
            "keras.compiled", through("keras", "compiled", "torch.compile"), [model()], 1000
        )
    assert (verdict.fault, verdict.tested) == (False, disabled == "0"), verdict
