import pandas as pd
import pytest

from tfgp.data import read_measured
from tfgp.errors import InputError


def test_every_column_is_read_and_times_are_converted(write):
    text = (
        "Time (min);TF;Treatment;Rep;Signal;SD\n0;RelA;TNF;1;1,5;0,1\n30;RelA;TNF;1;4;0,2\n60;RelA;TNF;1;;\n"
    )
    table = read_measured(write(text), "h")
    assert list(table) == ["tf", "condition", "replicate", "time", "value", "sd"]
    assert table.to_numpy().tolist() == [["RelA", "TNF", "1", 0, 1.5, 0.1], ["RelA", "TNF", "1", 0.5, 4, 0.2]]


def test_a_lone_column_of_numbers_is_the_value():
    table = read_measured(pd.DataFrame({"time": [0, 2], "pSmad2": [1, 5]}))
    assert table.to_dict("list") == {"time": [0, 2], "value": [1, 5]}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"time": ["0h", "2h"], "value": [1, 2]}, "no unit to convert"),
        ({"time": [0, 2], "log2FC": [1, 2]}, "logarithms"),
        ({"time": [0, 2], "LPS": [1, 2], "TNF": [1, 3]}, "no 'value' column"),
        ({"time": [0, 2], "value": [1, 2], "sd": -1}, "negative"),
        ({"time": [0, 2] * 2, "value": [1, 2, 3, 4], "fraction": list("nncc")}, "'fraction'"),
    ],
)
def test_mistakes(table, message):
    with pytest.raises(InputError, match=message):
        read_measured(pd.DataFrame(table))
