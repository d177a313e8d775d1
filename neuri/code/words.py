"""The names that code may use, whatever its library."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple


def words(text: str, form: str = "{}") -> frozenset[str]:
    return frozenset(map(form.format, text.split()))


# None of these reaches a file, a frame or an attribute by a computed name. That rules out some
# that look harmless: `str.format`, `functools.wraps` and `operator.attrgetter`.
BUILTINS = words(
    """abs all any bool callable complex dict divmod enumerate filter float frozenset int isinstance
    issubclass iter len list map max min next pow range repr reversed round set slice sorted str sum
    super tuple zip object property staticmethod classmethod NotImplemented Ellipsis
    Exception ArithmeticError AssertionError AttributeError GeneratorExit IndexError KeyError
    LookupError NotImplementedError OverflowError RuntimeError StopIteration TypeError ValueError
    ZeroDivisionError BaseException NameError UnboundLocalError bin chr format hex oct ord"""
)
# They may only be called, with a literal for the attribute's name.
READ_BY_NAME, WRITE_BY_NAME = words("getattr hasattr"), words("setattr delattr")

PATHS = (
    words(
        """ceil floor trunc sqrt exp log log2 log10 pow fabs fmod copysign prod gcd lcm sin cos tan
        tanh atan2 hypot isnan isinf isfinite isclose pi e inf nan isqrt factorial comb perm
        remainder ldexp modf frexp fsum atan asinh sinh cosh erf degrees radians""",
        "math.{}",
    )
    | words(
        "OrderedDict defaultdict deque namedtuple Counter ChainMap OrderedDict.fromkeys",
        "collections.{}",
    )
    | words("contextmanager nullcontext suppress ExitStack", "contextlib.{}")
    | words("partial reduce lru_cache cached_property cmp_to_key", "functools.{}")
    | words(
        """accumulate chain chain.from_iterable combinations compress count cycle dropwhile
        filterfalse groupby islice pairwise permutations product repeat starmap takewhile tee
        zip_longest combinations_with_replacement""",
        "itertools.{}",
    )
    | words(
        """add sub mul truediv floordiv mod pow neg pos abs matmul and_ or_ xor not_ truth lt le eq
        ne gt ge is_ is_not contains getitem setitem delitem itemgetter index iadd isub imul
        invert lshift rshift concat iconcat countOf indexOf length_hint""",
        "operator.{}",
    )
    | words("dataclasses.field dataclasses.replace dataclasses.astuple dataclasses.asdict")
    | words("copy.copy copy.deepcopy types.SimpleNamespace types.MappingProxyType")
    | words("heapify heappush heappop heappushpop heapreplace merge nlargest nsmallest", "heapq.{}")
    | words("random.Random weakref.ref")
)
# These make classes from text or from a dict, so they are allowed only in a class statement.
BASES = words("typing.NamedTuple enum.Enum enum.IntEnum")
DATACLASS = "dataclasses.dataclass"

# Of containers, strings, numbers, generators and the objects that `PATHS` make.
ATTRIBUTES = words(
    """append extend insert pop remove clear index count sort reverse copy get keys values items
    update setdefault popitem fromkeys move_to_end appendleft extendleft popleft rotate maxlen add
    discard union intersection difference symmetric_difference issubset issuperset isdisjoint
    most_common join split upper lower strip replace startswith endswith real imag conjugate
    is_integer bit_length start stop step indices send throw close args keywords name value setter
    enter_context callback _replace _asdict _fields __init__ __name__ _make __cause__ __context__
    __suppress_context__ intersection_update difference_update
    symmetric_difference_update elements subtract bit_count numerator denominator title capitalize
    swapcase casefold zfill center ljust rjust find rfind rsplit lstrip rstrip removeprefix
    removesuffix splitlines partition rpartition isdigit isalpha islower isupper isalnum
    isidentifier randint randrange random uniform choice shuffle sample"""
)
# Operators in their long spelling. Those that reach an attribute by its name are not among them.
ATTRIBUTES |= words(
    """len contains getitem setitem delitem iter next reversed call new add sub rsub mul rmul
    floordiv mod and or ror xor iadd isub ior iand ixor neg abs invert int float index round eq ne
    lt le gt ge str repr""",
    "__{}__",
)
SPECIAL_METHODS = words(
    """new init post_init call enter exit iter next reversed len getitem setitem delitem missing
    contains bool int float index hash eq ne lt le gt ge neg abs add radd iadd sub rsub isub mul
    rmul imul truediv matmul getattr setattr repr str delattr get set invert round floordiv
    rfloordiv mod pow and or xor lshift""",
    "__{}__",
)
# An attribute of the code's own objects is one of these words, or ends in a digit, as `fc1` does.
# Any other name might be that of a library's method that reaches outside the process.
_OWN = words(
    """scale shift factor total count calls flag level depth limit first second left right inner
    outer head tail cache history state config value data weight bias forward"""
)
_NUMBERED = re.compile(r"[A-Za-z]\w*\d", re.ASCII)


def is_own_attribute(name: str) -> bool:
    return name in _OWN or bool(_NUMBERED.fullmatch(name))


class Vocabulary(NamedTuple):
    """What a library adds."""

    imports: Mapping[str, str]  # The statement that binds each root of its paths.
    paths: Collection[str]  # As code spells them, such as `F.relu`.
    attributes: Collection[str]  # Those that code may read.
    settable: Collection[str]  # Those that it may write too.
    reserved: Collection[str]  # The global names of the scripts that hold the code.
    string_refusal: Callable[[str], str | None]


ROOTS = frozenset(each.partition(".")[0] for each in (*PATHS, *BASES))
# `weight(0)` stands for a new tensor with the values of the graph's first weight.
WEIGHT = "weight"
