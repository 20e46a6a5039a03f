import operator

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from smln.repair.constraints.dominance import Points, count_partners

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
points = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 5)), max_size=25)
operators = st.sampled_from(sorted(OPERATORS))


@settings(max_examples=200)
@given(points, points, operators, operators)
def test_counts_match_all_pairs(asking, others, on_x, on_y):
    arrays = (Points(*np.array(each, np.int64).reshape(-1, 3).T) for each in (asking, others))
    wanted = [
        sum(k == key and OPERATORS[on_x](x, u) and OPERATORS[on_y](y, v) for key, u, v in others) for k, x, y in asking
    ]
    assert count_partners(*arrays, (on_x, on_y)).tolist() == wanted
