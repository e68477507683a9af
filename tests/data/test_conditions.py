"""No column that sorts the samples into groups is dropped, and no other stops a read."""

import numpy as np
import pandas as pd
import pytest

from tfgp.commands.arguments import build_parser, with_flags
from tfgp.data import read
from tfgp.errors import InputError

SHEET = pd.DataFrame({"sample": [f"s{n}" for n in range(12)], "time": [0, 2, 8] * 4})
LEVELS = pd.DataFrame(np.arange(24).reshape(2, 12) + 0.5, ["A", "B"], SHEET["sample"].tolist())
LINES = ["WT"] * 6 + ["KO"] * 6
NUMBERED = np.repeat([1, 2, 3, 4], 3)


def in_layout(layout, sheet, **options):
    if layout == "matrix":
        return read(LEVELS, sheet, **options)
    rows = LEVELS.rename_axis("gene").reset_index().melt("gene", var_name="sample").merge(sheet)
    if layout == "long":
        return read(rows.drop(columns="sample"), **options)
    labels = [name for name in rows if name not in ("sample", "time", "value")]
    return read(rows.pivot(index=labels, columns="time", values="value").sort_values(0), **options)


def levels_of_a(data):
    return data.to_frame().query("gene == 'A'").groupby("condition", sort=False)["value"].mean().to_dict()


def test_genotypes_are_not_pooled(cases):
    data, table = read(cases / "genotypes_pooled.csv"), pd.read_csv(cases / "genotypes_pooled.csv")
    assert data.conditions == ["WT", "KO"]
    expected = table.groupby("genotype")["value"].mean().to_dict()
    assert data.to_frame().groupby("condition")["value"].mean().to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["matrix", "long", "wide"])
@pytest.mark.parametrize("header", ["Strain", "cell_line", "Dose (nM)", "siRNA", "genotype"])
def test_a_known_factor_makes_conditions(layout, header):
    data = in_layout(layout, SHEET.assign(condition="IR", replicate=NUMBERED, **{header: LINES}))
    assert levels_of_a(data) == {"WT": 3, "KO": 9}


@pytest.mark.parametrize("layout", ["matrix", "long", "wide"])
@pytest.mark.parametrize("replicates", [NUMBERED, (NUMBERED - 1) % 2])
def test_an_unknown_column_of_groups_is_asked_about(layout, replicates):
    sheet = SHEET.assign(replicate=replicates, background=LINES)
    with pytest.raises(InputError, match='"condition": "background"'):
        in_layout(layout, sheet)
    assert levels_of_a(in_layout(layout, sheet, columns={"condition": "background"})) == {"WT": 3, "KO": 9}


@pytest.mark.parametrize("header", ["growth rate", "run_condition"])
def test_a_technical_word_does_not_hide_a_group(header):
    with pytest.raises(InputError, match=f'"condition": "{header}"'):
        read(LEVELS, SHEET.assign(**{header: LINES}))


def test_groups_may_stand_in_the_first_column():
    assert read(LEVELS, SHEET.assign(strain=LINES)[["strain", "time", "sample"]]).conditions == ["WT", "KO"]


def test_columns_are_joined_or_ignored():
    sheet = SHEET.assign(treatment=np.repeat(["IR", "UV"] * 2, 3), line=LINES)
    joined = read(LEVELS, sheet, columns={"condition": ["line", "treatment"]})
    assert levels_of_a(joined) == {"WT_IR": 1.5, "WT_UV": 4.5, "KO_IR": 7.5, "KO_UV": 10.5}
    assert levels_of_a(read(LEVELS, sheet, columns={"ignore": "line"})) == {"IR": 4.5, "UV": 7.5}
    assert read(LEVELS, sheet, columns={"condition": None}).conditions == ["all"]
    assert read(LEVELS, sheet.rename(columns={"line": "genotype"})).conditions[:2] == ["IR_WT", "UV_WT"]


def test_any_column_may_play_any_part():
    table = pd.DataFrame({"x": "A", "when": ["0h", "1h"], "level": [1.5, 2.5], "value": 7, "err": 0.1})
    data = read(table, columns={"gene": "x", "time": "when", "value": "level", "sd": "err"})
    assert data.to_frame().to_numpy().tolist() == [["A", "all", 1, 0, 1.5, 0.1], ["A", "all", 1, 1, 2.5, 0.1]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"conditon": "time"}, "mean 'condition'"),
        ({"time": "tim"}, "mean 'time'"),
        ("time", "must be a dict"),
    ],
)
def test_mistaken_columns(columns, message):
    with pytest.raises(InputError, match=message):
        read(LEVELS, SHEET, columns=columns)


def test_the_call_in_a_refusal_is_a_flag_on_the_command_line():
    with pytest.raises(InputError) as refusal:
        read(LEVELS, SHEET.assign(treatment="IR", line=LINES))
    assert "--columns condition=treatment,line if" in with_flags(str(refusal.value))
    flags = "fit x --out y --columns condition=treatment,line,time=h --columns sign="
    expected = [("condition", ["treatment", "line"]), ("time", ["h"]), ("sign", [])]
    assert build_parser().parse_args(flags.split()).columns == expected


@pytest.mark.parametrize("layout", ["matrix", "long"])
@pytest.mark.parametrize("replicates", [{}, {"replicate": NUMBERED}])
@pytest.mark.parametrize(
    "extra",
    [
        {"Lane": ["L1", "L2"] * 6},
        {"fastq_1": [f"{n}.fq" for n in range(12)]},
        {"RIN": [8] * 6 + [9] * 6},
        {"yield": np.linspace(1, 2, 12)},
        {"phase": ["early", "early", "late"] * 4},
        {"dose": [0, 10, 10] * 4},
        {"redone": ["no"] * 11 + ["yes"]},
        {"mouse": range(12)},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_other_columns_are_listed_and_stop_nothing(layout, replicates, extra):
    data = in_layout(layout, SHEET.assign(**replicates, **extra))
    assert (data.conditions, data.samples["replicate"].nunique()) == (["all"], 4)
    assert f"not used: {next(iter(extra))}." in data.describe()


def test_donors_are_replicates():
    data = read(LEVELS, SHEET.assign(Donor=np.repeat(list("dcba"), 3)))
    assert data.samples["replicate"][["s0", "s11"]].tolist() == ["d", "a"]


def test_a_group_that_joins_genotype_and_time(cases):
    data = read(cases / "group_counts.csv", cases / "group_samples.csv", size_factors=1)
    assert (data.conditions, data.samples["time"].tolist()) == (["wt"], [0, 2, 4, 8] * 2)


@pytest.mark.parametrize("form", ["{g}.{t}h", "{t}h_{g}", "{g}{t}", "{g}_T{t}", "{g} {m} min", "day{t}-{g}"])
def test_the_time_is_taken_out_of_a_group(form):
    groups = [form.format(g=g, t=t, m=60 * t) for g, t in zip(LINES, SHEET["time"], strict=True)]
    assert levels_of_a(read(LEVELS, SHEET.assign(group=groups))) == {"WT": 3, "KO": 9}
    assert levels_of_a(read(LEVELS, SHEET.assign(group=groups, genotype=LINES))) == {"WT": 3, "KO": 9}


def test_groups_of_one_time_each():
    assert read(LEVELS, SHEET.assign(group=["early", "mid", "late"] * 4)).conditions == ["all"]
    lettered = SHEET.assign(group=list("ABCABCDEFDEF"))
    assert levels_of_a(read(LEVELS, lettered.assign(genotype=LINES))) == {"WT": 3, "KO": 9}
    with pytest.raises(InputError, match=r"'group'.*has a single time"):
        read(LEVELS, lettered)


def test_an_untreated_start_stays_a_condition():
    assert read(LEVELS, SHEET.assign(condition=["none", "TNF", "TNF"] * 4)).conditions == ["none", "TNF"]
    groups = ["mock"] * 6 + ["LPS_0h", "LPS_2h", "LPS_8h"] * 2
    assert levels_of_a(read(LEVELS, SHEET.assign(group=groups))) == {"mock": 3, "LPS": 9}


@pytest.mark.parametrize("layout", ["matrix", "long", "wide"])
def test_the_first_level_of_a_categorical_is_first(layout):
    sheet = SHEET.assign(replicate=NUMBERED, condition=pd.Categorical(LINES, ["unused", "KO", "WT"]))
    assert list(levels_of_a(in_layout(layout, sheet)).items()) == [("KO", 9), ("WT", 3)]
