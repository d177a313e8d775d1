# [dynamo] __setitem__ + collections.OrderedDict + collections.OrderedDict.fromkeys + values():
# wrong Python value in the result
import collections
import torch


class Table0(collections.OrderedDict):
    def __setitem__(self, key0, x0):
        pass


def f(t0):
    len(t0[1:])
    return list(Table0(collections.OrderedDict.fromkeys("ba", 10)).values())


x0 = torch.tensor([[4.0, -3.0], [4.0, -3.0], [2.0, -2.0]])
expected = f(x0)
actual = torch.compile(f, backend="eager")(x0)
assert actual == expected, (actual, expected)
