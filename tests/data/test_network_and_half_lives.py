import numpy as np
import pandas as pd
import pytest

from tfgp.data import match_network, read, read_half_lives, read_network
from tfgp.errors import FitWarning, InputError

NETWORK = pd.DataFrame(
    {
        "source": ["TP53", "TP53", "TP53", "MYC"],
        "target": ["MDM2", "PLK1", "C3", "ODC1"],
        "weight": [1, -0.5, 1, 1],
    }
)


def test_other_headers_and_plain_repeats(tmp_path):
    path = tmp_path / "network.tsv"
    table = pd.concat([NETWORK, NETWORK]).set_axis(["TF", "Target", "mor"], axis=1).assign(confidence="A")
    table.to_csv(path, sep="\t", index=False)
    pd.testing.assert_frame_equal(read_network(path), NETWORK)


def test_weights_default_to_one():
    pd.testing.assert_frame_equal(read_network(NETWORK[["target", "source"]]), NETWORK.assign(weight=1.0))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([NETWORK, NETWORK.assign(weight=1)]), "row 6.*TP53 → PLK1.*another weight"),
        (NETWORK.drop(columns="source"), "no 'source' column"),
        (NETWORK.assign(weight=[1, None, 1, 1]), "row 2.*weight is missing"),
    ],
)
def test_mistaken_networks(table, message):
    with pytest.raises(InputError, match=message):
        read_network(table)


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("net_trrust_mode.tsv", [-1, 1]),
        ("net_omnipathr_trrust.tsv", [-1, 1]),
        ("net_pyscenic.csv", [-1, 1]),
        ("net_weight_and_mor.csv", [-0.9, 0.5]),
        ("net_omnipath.tsv", [-1, 1]),
    ],
)
def test_the_first_edge_represses(cases, name, weights):
    network = read_network(cases / name)
    assert network["weight"].tolist() == weights
    assert network.iloc[0, :2].tolist() in (["MYC", "CDKN1A"], ["REST", "SYN1"])


@pytest.mark.parametrize(
    "signs",
    [
        {"interaction": ["inhibits", "activates"]},
        {"EFFECT": ["down-regulates quantity by repression", "up-regulates"]},
        {"type": ["-", "+"]},
        {"x": [-1, 1]},
        {"set": ["DN", "UP"]},
        {"kind": ["R", "A"], "confidence": "A"},
        {"sign": ["R", "A"]},
        {"weight": ["negative", "positive"]},
        {"Direction": ["Down", "Up"], "PMID": ["-", "12"]},
        {"isRepressor": [True, False]},
        {"is_stimulation": 1, "is_inhibition": [1, 0], "consensus_inhibition": [1, 0]},
        {"weight": [-1, 1], "sign_decision": ["PMID", "default activation"]},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The network has")
def test_signs_however_they_are_written(signs):
    assert read_network(pd.DataFrame({"tf": "T", "target": ["A", "B"], **signs}))["weight"].tolist() == [
        -1,
        1,
    ]


@pytest.mark.parametrize(
    "signs",
    [
        {"log2FC": [-2.5, 1.5]},
        {"mode": ["x", "y"]},
        {"action": ["blocks", "drives"]},
        {"activates": [False, True]},
        {"mor": [-1, 1], "weight": [1, -1]},
    ],
)
def test_what_may_be_signs_is_asked_about(signs):
    table = pd.DataFrame({"tf": "T", "target": ["A", "B"], **signs})
    with pytest.raises(InputError, match=f"{next(iter(signs))}.*columns="):
        read_network(table)
    assert read_network(table, columns={"sign": None})["weight"][0] == 1


def test_trrust_as_it_is_downloaded(write):
    text = "MYC\tA\tUnknown\t1\nMYC\tA\tRepression\t2\nMYC\tB\tActivation\t3\nMYC\tB\tRepression\t4\n"
    with pytest.warns(FitWarning, match="1 edge of unknown or disputed sign"):
        assert read_network(write(text)).to_numpy().tolist() == [["MYC", "A", -1], ["MYC", "B", 1]]


def test_gene_sets_as_a_network(cases):
    sets = read_network(cases / "sets.gmt").groupby("source")["target"].agg(list).to_dict()
    assert sets == {"TP53_TARGETS": ["CDKN1A", "MDM2", "BTG2"], "MYC_TARGETS": ["NPM1", "NCL"]}


def test_absent_targets_are_dropped_and_counted():
    rows, absent = match_network(NETWORK, ["ODC1", "PLK1", "ACTB"], "TP53")
    assert (rows.to_numpy().tolist(), absent) == ([["TP53", "PLK1", -0.5]], 2)
    assert match_network(NETWORK, ["ODC1", "PLK1"])[0]["source"].tolist() == ["TP53", "MYC"]


@pytest.mark.parametrize(
    ("genes", "tfs", "message"),
    [
        (["MDM2"], "p53", "Did you mean 'TP53'"),
        (["ENSG00000135679"], "TP53", "gene symbols and the data use Ensembl IDs"),
        (["Mdm2", "Plk1", "C3"], None, "letter case, as in MDM2 and Mdm2"),
        (["MDM2"], ["TP53", "MYC"], "No target of MYC"),
    ],
)
def test_networks_that_do_not_match(genes, tfs, message):
    with pytest.raises(InputError, match=message):
        match_network(NETWORK, genes, tfs)


def test_half_lives(tmp_path):
    path = tmp_path / "half_lives.csv"
    path.write_text("Gene;Half-life (min);Remark\nMDM2;22,5;fast\nBIK;;\nBTG2;90;\n")
    assert read_half_lives(path, "min").to_dict() == {"MDM2": 22.5, "BTG2": 90}
    with pytest.raises(InputError, match="`time_unit`"):
        read_half_lives(path)
    assert read_half_lives(path, time_unit="h").to_dict() == pytest.approx({"MDM2": 0.375, "BTG2": 1.5})
    assert read_half_lives(pd.Series({"MDM2": 2}), time_unit="h").to_dict() == {"MDM2": 2}


@pytest.mark.parametrize(
    "header",
    [
        "half_life_min",
        "t1/2 [min.]",
        "Half-life (minutes, mean)",
        "minutes",
        "halfLifeMin",
        "HL_min_WT",
        "t1/2 after 4 h (min)",
        "Half.life..min..rep1",
    ],
)
def test_the_unit_of_half_lives(header):
    assert read_half_lives(pd.DataFrame({"gene": ["MDM2"], header: [90]}), "h").to_dict() == {"MDM2": 1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MDM2,1.5\nBIK,2\n", "no header"),
        ("gene,a,b\nMDM2,1,2\n", "two columns"),
        ('gene,half_life\nMDM2,"1,234"\n', "thousands"),
        ("gene,half_life\nMDM2,0\n", "line 2.*positive"),
        ("gene,half_life\nMDM2,1\nMDM2,2\n", "line 3.*another half-life"),
    ],
)
def test_mistaken_half_lives(tmp_path, text, message):
    (tmp_path / "half_lives.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_half_lives(tmp_path / "half_lives.csv")


@pytest.mark.parametrize(
    ("name", "hours"),
    [
        ("half_life_unit_mid.tsv", [2, 4]),
        ("half_life_units_in_cells.csv", [1.5, 0.75]),
        ("half_life_rates.csv", [0.5, 1, 2, 3, 5]),
    ],
)
def test_files_of_half_lives(cases, name, hours):
    assert read_half_lives(cases / name, "h").tolist() == pytest.approx(hours, rel=0.005)
    with pytest.raises(InputError, match="`time_unit`"):
        read_half_lives(cases / name)


@pytest.mark.parametrize(
    "table",
    [
        {"kdeg": np.log(2) / 2},
        {"k (min^-1)": np.log(2) / 120},
        {"x (1/min)": np.log(2) / 120},
        {"degradation_per_day": np.log(2) * 12},
        {"Mean lifetime (h)": 2 / np.log(2)},
        {"half_life": 120, "unit": "min"},
        {"half_life": pd.Timedelta(hours=2)},
        {"half_life (min) rep1": 60, "half_life (min) rep2": 240},
        {"entrez": 4193, "decay_rate": 9, "half_life": 2, "half_life_sd": 0.1, "R2": 0.9},
        {"synthesis_rate": 9, "degradation_rate": np.log(2) / 2},
    ],
    ids=str,
)
def test_two_hours_however_they_are_written(table):
    assert read_half_lives(pd.DataFrame(table, ["MDM2"]), "h").to_dict() == pytest.approx({"MDM2": 2})


def test_half_lives_from_python():
    assert read_half_lives({"A": 2, "B": "30 min", "C": None}, "h").to_dict() == {"A": 2, "B": 0.5}
    assert read_half_lives(pd.Series({"A": 30}, name="t1/2 (min)"), "h").to_dict() == {"A": 0.5}
    table = pd.DataFrame({"half_life_wt": 1, "half_life_ko": 2}, ["A"])
    with pytest.raises(InputError, match="columns="):
        read_half_lives(table)
    assert read_half_lives(table, columns={"half_life": "half_life_ko"}).to_dict() == {"A": 2}
    with pytest.raises(InputError, match="logarithms"):
        read_half_lives(pd.DataFrame({"log2_half_life": 1}, ["A"]))


@pytest.mark.parametrize(("name", "header"), [("table.csv", "turnover"), ("decay_rates.csv", "value")])
def test_what_may_be_rates_is_asked_about(write, name, header):
    path = write(f"gene,{header}\nA,2\n", name)
    with pytest.raises(InputError, match=f"'{header}' may hold half-lives or decay rates"):
        read_half_lives(path)
    assert read_half_lives(path, columns={"half_life": header})["A"] == 2
    assert read_half_lives(path, columns={"decay_rate": header})["A"] == pytest.approx(np.log(2) / 2)


@pytest.mark.parametrize(
    ("name", "text", "hours"),
    [
        ("half_lives_min.csv", "gene,MCF7\nA,90\n", 1.5),
        ("table.csv", "Half-lives in minutes\n\ngene,half_life,note\nA,90,\nB,9,\n", 1.5),
        ("half_lives_min.csv", "gene,half_life (h)\nA,90\n", 90),
        ("half_lives_day_3.csv", "gene,half_life\nA,90\n", 90),
        ("half_lives_m.csv", "gene,half_life\nA,90\n", 90),
    ],
)
def test_a_title_or_file_name_may_give_the_unit(write, name, text, hours):
    assert read_half_lives(write(text, name), "h")["A"] == hours


def test_bare_half_lives_far_beyond_the_experiment_are_asked_about():
    data = read(pd.DataFrame([[100.5, 200.5]], ["A"], ["0h", "12h"]))
    with pytest.raises(InputError, match="no unit"):
        read_half_lives(pd.DataFrame({"half_life": 240}, ["A"]), data=data)
    stated = read_half_lives(pd.DataFrame({"half_life (h)": 240}, ["A"]), data=data)
    assert read_half_lives(stated, data=data)["A"] == 240


def test_the_unsigned_edges_of_a_repressor_repress():
    modes = ["Repression"] * 2 + ["Unknown"] * 3
    table = pd.DataFrame(
        {"tf": ["REST"] * 5 + ["MYC"], "target": list("ABCDEF"), "mode": [*modes, "Unknown"]}
    )
    with pytest.warns(FitWarning, match="4 edges"):
        assert read_network(table)["weight"].tolist() == [-1] * 5 + [1]
    flagged = pd.DataFrame({"tf": "REST", "target": list("ABC"), "is_repressor": [True, True, False]})
    assert read_network(flagged)["weight"].tolist() == [-1, -1, 1]
