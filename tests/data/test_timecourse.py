import pandas as pd
import pytest

from tfgp.data import read
from tfgp.data.timecourse import replicate_labels
from tfgp.errors import InputError

TABLE = pd.DataFrame(
    [
        (gene, condition, replicate, float(time), level + time + replicate / 10, 0.5 + time)
        for gene, level in (("MDM2", 100), ("BIK", 200))
        for condition in ("wt", "ko")
        for replicate in (1, 2)
        for time in (0, 1, 4)
    ],
    columns=["gene", "condition", "replicate", "time", "value", "sd"],
)


@pytest.fixture(scope="module")
def data():
    return read(TABLE, time_unit="h")


def test_to_frame_gives_back_the_table_without_its_missing_values():
    holed = TABLE.assign(value=TABLE["value"].mask(TABLE.index == 3))
    pd.testing.assert_frame_equal(read(holed).to_frame(), holed.dropna().reset_index(drop=True))


def test_select(data):
    part = data.select(genes=["BIK"], conditions="ko", times=(1, 4), exclude=["ko_rep2_t4"])
    expected = TABLE.query("gene == 'BIK' and condition == 'ko' and time >= 1").head(3)
    pd.testing.assert_frame_equal(part.to_frame(), expected.reset_index(drop=True))
    assert data.select(genes=["BIK", "MDM2"]).genes == ["BIK", "MDM2"]


def test_select_keeps_size_factors():
    counts = read(TABLE.drop(columns="sd"), values="counts", size_factors=range(1, 13))
    assert counts.select(times=(4, None)).samples["size_factor"].tolist() == [3, 6, 9, 12]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"genes": ["Mdm2"]}, "Did you mean 'MDM2'"),
        ({"genes": []}, "No gene"),
        ({"conditions": ["drug"]}, "Choose from: wt, ko"),
        ({"exclude": ["x"]}, "Unknown sample"),
        ({"times": (5, 9)}, "No sample"),
        ({"times": [0, 1, 4]}, "two numbers"),
    ],
)
def test_mistaken_selections(data, selection, message):
    with pytest.raises(InputError, match=message):
        data.select(**selection)


def test_description(data):
    assert repr(data).splitlines() == [
        "2 genes (MDM2, BIK) in 12 samples",
        "Values: measurements with Gaussian noise, with known sd",
        "Condition wt: 2 replicates, 3 times (0, 1, 4 h)",
        "Condition ko: 2 replicates, 3 times (0, 1, 4 h)",
    ]


def test_replicate_labels_are_integers_only_if_nothing_is_lost():
    assert replicate_labels(["1", "10"]).tolist() == [1, 10]
    assert replicate_labels(["1", "b"]).tolist() == ["1", "b"]
    assert replicate_labels(["1", "01"]).tolist() == ["1", "01"]
