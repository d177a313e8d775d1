import re
from random import Random

from neuri.code.nudging import nudged

CODE = "t1 = t0 * 2\nn2 = len(range(5, 0, -1)) + 0.5"


def test_only_the_whole_numbers_beside_a_word_change_and_none_becomes_zero():
    mutants = {nudged(CODE, {"range"}, Random(seed)) for seed in range(50)}
    form = r"t1 = t0 \* 2\nn2 = len\(range\([4-7], 0, -[1-3]\)\) \+ 0\.5"
    assert len(mutants) > 8 and all(re.fullmatch(form, each) for each in mutants)
