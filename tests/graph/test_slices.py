from neuri.graph import Graph, slices

PROGRAM = Graph.parse("""neuri-graph 2 torch
input x: float32[2]
input y: float32[2] storage(1)
input z: float32[2] storage(1)
a = torch.neg(x)
b = torch.abs(y)
c = torch.sin(a)
d = torch.cos(z)
e = torch.exp(x)
return b, c, d, e
""").program()


def test_nodes_belong_together_through_a_tensor_or_a_storage():
    assert slices.components(PROGRAM) == [[0, 2, 4], [1, 3]]


def test_a_result_has_only_the_nodes_that_compute_it():
    assert [slices.ancestors(PROGRAM, each) for each in PROGRAM.returns] == [{1}, {0, 2}, {3}, {4}]
