import pandas as pd
import pytest

from tfgp.data import match_network, read_half_lives, read_network
from tfgp.errors import InputError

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
    assert read_half_lives(path).to_dict() == {"MDM2": 22.5, "BTG2": 90}
    assert read_half_lives(path, time_unit="h").to_dict() == pytest.approx({"MDM2": 0.375, "BTG2": 1.5})
    assert read_half_lives(pd.Series({"MDM2": 2}), time_unit="h").to_dict() == {"MDM2": 2}


@pytest.mark.parametrize("header", ["half_life_min", "t1/2 [min.]", "Half-life (minutes, mean)", "minutes"])
def test_the_unit_of_half_lives(header):
    assert read_half_lives(pd.DataFrame({"gene": ["MDM2"], header: [90]}), "h").to_dict() == {"MDM2": 1.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MDM2,1.5\nBIK,2\n", "no header"),
        ("gene,a,b\nMDM2,1,2\n", "two columns"),
        ("gene,half_life\nMDM2,0\n", "line 2.*positive"),
        ("gene,half_life\nMDM2,1\nMDM2,2\n", "line 3.*another half-life"),
    ],
)
def test_mistaken_half_lives(tmp_path, text, message):
    (tmp_path / "half_lives.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_half_lives(tmp_path / "half_lives.csv")
