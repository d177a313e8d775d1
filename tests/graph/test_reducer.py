from neuri._core import simpler
from neuri.graph import Graph, passes
from neuri.graph.outcome import Outcome
from neuri.graph.program import Ref
from neuri.graph.reducer import Reducer, shrink
from tests.fake_library import FakeBackend, chain, rules


def test_a_long_chain_shrinks_to_its_exact_minimum():
    backend = FakeBackend()

    def typed(graph):
        return graph.with_types(backend.observed_types())

    def pads_a_wide_tensor(graph):
        valid = backend.run(graph).outcome is Outcome.VALID
        return valid and "fake.pad" in graph.apis and graph.program().sources[0].type.shape[1] > 2

    graph = chain(*["relu(_)"] * 9, "pad(_, 6)", *["neg(_)"] * 5, source="float64[5, 7] grad")
    assert pads_a_wide_tensor(graph)
    program = shrink(typed(graph), rules(), pads_a_wide_tensor, annotate=typed).program()
    [source], [node] = program.sources, program.nodes
    assert (source.type, source.grad) == (("float32", (1, 3)), False)
    assert (node.api, node.args) == ("fake.pad", (Ref(0), 0))


def test_it_ends_even_if_everything_is_accepted():
    graph = Graph.parse(
        "neuri-graph 1 fake\nweight x: int32[9, 0] strides(1, 9) offset(2) = special()\n"
        "a: int32[9, 0] = fake.roll(x, -8)\nb: int32[9, 0] = fake.add(a, x)\n"
        "run forward()\nrun train(steps=3)"
    )
    least = shrink(graph, rules(), lambda _: True)
    assert (len(least), least.elements <= 2, simpler(least, rules())) == (1, True, [])


def test_a_batch_gives_the_same_minimum_in_fewer_calls():
    def reduced(batch_size):
        batches = []

        def has_both(graphs):
            batches.append(graphs)
            return [{"fake.abs", "fake.flip"} <= set(each.apis) for each in graphs]

        graph = chain("neg(_)", "abs(_)", "relu(_)", "flip(_)", source="float32[5, 7]")
        reducer = Reducer(graph, has_both, lambda each: each, batch_size)
        reducer.repeat(lambda each: simpler(each, rules()), resume=True)
        return reducer.graph, batches

    (alone, singles), (together, batches) = reduced(1), reduced(4)
    assert together == alone and alone.apis == ["fake.abs", "fake.flip"]
    assert max(map(len, batches)) == 4 and len(batches) < len(singles)


def test_a_pass_that_drops_chunks_tries_the_last_nodes_first():
    program = chain("neg(_)", "abs(_)", "relu(_)").program()
    # Without snapshots, nothing can stand in for the result of a node that is cut.
    assert [each.apis for each in passes.without_a_chunk(program, 2, [])] == [["fake.neg"]]


def test_attempts_bound_the_calls_of_the_predicate():
    asked = []
    graph = chain("neg(_)")
    assert shrink(graph, rules(), lambda variant: asked.append(variant), attempts=3) is graph
    assert len(asked) == len(set(asked)) == 3


def test_a_repeated_call_keeps_changing_the_same_extent():
    graph = Graph.parse(
        "neuri-graph 1 fake\ninput x: float32[5, 7]\na: float32[7, 5] = fake.transpose(x)\n"
        "b: float32[7, 5] = fake.neg(a)\nrun forward()\nrun forward(shapes=[[6, 7]])"
    )
    alone = next(each for each in simpler(graph, rules()) if each.apis == ["fake.neg"])
    assert alone.program().plan[1].kwargs == {"shapes": [[7, 6]]}


def test_a_list_of_operands_gets_shorter():
    sources = "".join(f"input {name}: float32[1]\n" for name in "xyz")
    graph = Graph.parse(f"neuri-graph 1 fake\n{sources}a = fake.join([x, y, z], 0)")
    least = shrink(graph, rules(), lambda each: len(each.program().nodes[0].args) == 2)
    assert least.program().nodes[0].args == ([Ref(0)], 0)


def test_a_literal_keeps_its_first_values_as_it_shrinks():
    graph = chain("neg(_)", source="float32[2, 3] = literal(1.5, 0.0, 2.5, 3.5, 4.5, 5.5)")
    least = shrink(graph, rules(), lambda each: "literal(1.5, 0.0" in each.text())
    assert least.program().sources[0].recipe.args == (1.5, 0.0)


def test_literals_give_way_to_their_values_at_the_wrong_element():
    def program(x, y):
        sources = f"input x: float32[2, 3] = {x}\ninput y: float32[2, 1] = {y}"
        return Graph.parse(f"neuri-graph 1 torch\n{sources}\na = torch.div(x, y)").program()

    listed = program("literal(1.0, 2.0, 3.0, 4.0, 5.0, inf)", "literal(7.0, 8.0)")
    [filled] = passes.with_one_element(listed, (1, 2))
    assert filled.program() == program("full(inf)", "full(8.0)")
