from collections import defaultdict

from neuri.graph import Graph
from neuri.graph.narrowing import narrow
from neuri.graph.outcome import Outcome
from neuri.graph.synthesis import is_large, small_seed
from neuri.graph.uses import inputs_of
from tests.core.toy_layers import RULES, graph, is_accepted
from tests.fake_library import FakeBackend


def accepted(seed):
    return seed if is_accepted(seed) else None


def residual_network(*head):
    """Six stages, each of three blocks and a pooling layer."""
    lines, length, width = ["input v0: float32[1, 4096, 3]"], 4096, 3

    def add(call, *operands):
        reads = ", ".join(f"v{each}" for each in operands or [len(lines) - 1])
        reads = f"[{reads}]" if len(operands) > 1 else reads
        lines.append(f"v{len(lines)}: float32[1, {length}, {width}] = toy.{call}({reads})")
        return len(lines) - 1

    for stage in range(6):
        width = 32 << stage
        skip = add(f'Conv(filters={width}, size=1, padding="valid")')
        for _ in range(3):
            add(f'Conv(filters={width}, size=3, padding="same", activation="relu")')
            skip = add("Add()", skip, add(f'Conv(filters={width}, size=3, padding="same")'))
        length //= 2
        add("Pool(size=2)")
    return graph(*lines, f"m: float32[1, {width}] = toy.Mean()(v{len(lines) - 1})", *head)


def diversity_of(model):
    """By COMET's definition, without the core's help."""
    program = model.program()
    types = [each.type for each in program.sources] + [node.outputs[0] for node in program.nodes]
    producers = [None] * len(program.sources) + model.apis
    items, shapes = set(), defaultdict(set)
    for node in program.nodes:
        reads = inputs_of(node)
        settings = {k: v for k, v in node.layer.kwargs.items() if k not in ("filters", "units")}
        items.add((node.api, frozenset(settings.items())))
        items |= {(producers[each], node.api) for each in reads if producers[each]}
        items |= {(node.api, types[reads[0]].dtype), (node.api, len(types[reads[0]].shape))}
        shapes[node.api].add(types[reads[0]].shape)
    return items | {(api, "shape", n) for api in shapes for n in range(min(len(shapes[api]), 5))}


def test_a_large_model_becomes_a_small_one_with_all_its_diversity():
    model = residual_network("y: float32[1, 1000] = toy.Dense(units=1000)(m)")
    assert len(model) == 68 and is_large(model)
    seed, kept = small_seed(model, RULES, accepted)
    assert diversity_of(seed) >= diversity_of(model)
    assert all(part == whole for part, whole in kept.values())
    assert (kept["configurations"], kept["pairs"], kept["shapes"]) == ((7, 7), (8, 8), (17, 17))
    # Five shapes each of Conv, Add and Pool take five layers each, and an Add that reads an Add
    # repeats a shape. So this is the least possible.
    assert len(seed) == 18 and seed.elements < 20_000


def test_a_layer_without_a_rule_is_copied_at_its_own_size():
    model = residual_network("y: float32[1, 1024] = toy.Strange(power=3)(m)")
    seed, _ = small_seed(model, RULES, lambda seed: seed)
    assert diversity_of(seed) >= diversity_of(model)
    assert "float32[1, 1024] = toy.Strange(power=3)" in seed.text()


def test_what_is_too_large_to_copy_is_reported_as_lost():
    model = residual_network("y: float32[1, 9999999] = toy.Strange()(m)")
    seed, kept = small_seed(model, RULES, accepted)
    assert "toy.Strange" not in seed.apis and kept["configurations"] == (6, 7)


def test_a_seed_that_does_not_run_is_not_offered():
    assert small_seed(residual_network(), RULES, lambda _: None) is None


def test_narrowing_shrinks_each_part_as_far_as_the_library_allows():
    def run(variant):
        backend = FakeBackend()
        is_valid = backend.run(variant).outcome is Outcome.VALID
        return variant.with_types(backend.observed_types()) if is_valid else None

    wide = Graph.parse(
        """neuri-graph 1 fake
        input x: float32[200, 60]
        input y: float32[200, 64]
        input z: float32[3, 8000]
        a = fake.pad(x, 4)
        b = fake.add(a, y)
        c = fake.neg(z)"""
    )
    shapes = [each.type.shape for each in narrow(run(wide), run).program().sources]
    # The padding ties 60 to 64, and dividing both would break that.
    assert shapes == [(25, 60), (25, 64), (3, 1000)]
