"""Logarithms are undone or asked about, and sequencing depth is never taken for a response."""

import numpy as np
import pandas as pd
import pytest

import tfgp
from tfgp.data import read
from tfgp.errors import FitWarning, InputError

DEPTHS = np.array([1, 2, 4])
SHEET = pd.DataFrame({"sample": list("abc"), "time": [0, 1, 2]})
COUNTS = pd.DataFrame([[10, 20, 40], [5, 30, 20]], ["A", "B"], list("abc"))


def test_log_fold_changes(cases):
    with pytest.raises(InputError, match=r"starts at 0.*'log2'"):
        read(cases / "log_fold_changes.csv")
    folds = read(cases / "log_fold_changes.csv", values="log2").matrix.loc["G1"]
    assert folds.iloc[:2].tolist() == pytest.approx([1, 2**1.976])


@pytest.mark.parametrize(
    "rows",
    [
        [[0.1, -1.2, 2.5, 1.1], [-0.2, 1.5, -0.7, 0.3]],
        [[-1.2, 2.1, 3.5, 2.1], [0.4, 1.1, 2.3, 1.8]],
        [[7.1, 7.9, 8.8, 8.1], [10.2, 11.5, 10.7, 10.3]],
        [[33.2, 28.1, 25.5, 27.1], [24.2, 22.1, 21.3, 22.8]],
    ],
    ids=["ratios to a control", "one negative", "microarray", "qPCR cycles"],
)
def test_other_logs_of_a_few_genes_are_asked_about(rows):
    with pytest.raises(InputError, match="look log-transformed"):
        read(pd.DataFrame(rows, ["A", "B"], [0, 1, 2, 4]))


ROWS = "0,1,2,4\nA,2.1,5.2,7.7,6.1\nB,3.3,6.1,8.2,7.5\n"
GEO = '!Series_summary\t"{}"\n!Sample_data_processing\t"{}"\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("targets_log2.csv", f"gene,{ROWS}"),
        ("vst.csv.gz", f"gene,{ROWS}"),
        ("table.csv", f"Expression (logCPM)\ngene,{ROWS}"),
        ("table.csv", f"log2FC,{ROWS}"),
        ("table.txt", GEO.format("A course", "RMA") + f"gene,{ROWS}".replace(",", "\t")),
        ("table.csv", "gene,time,value,unit\nA,0,2.5,log2\nA,1,6.5,log2\n"),
        ("table.csv", "gene,time,ΔCt\nA,0,2.5\nA,1,6.5\n"),
        ("table.csv", "gene,time,value,sd\nA,0,-2.5,0.1\nA,1,1.5,0.1\n"),
    ],
)
def test_whatever_speaks_of_logs_is_asked_about(write, name, text):
    with pytest.raises(InputError, match="look log-transformed"):
        read(write(text, name))
    assert read(write(text, name), values="gaussian").kind == "gaussian"


def test_the_name_of_a_worksheet_may_speak_of_logs(write, tmp_path):
    pd.read_csv(write(f"gene,{ROWS}")).to_excel(tmp_path / "book.xlsx", sheet_name="rlog", index=False)
    with pytest.raises(InputError, match="labelled 'rlog'"):
        read(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("catalog_unlogged.csv", f"gene,{ROWS}"),
        ("table.csv", f"Cells in log phase\ngene,{ROWS}"),
        ("table.txt", GEO.format("CT scans", "MAS5") + f"gene,{ROWS}".replace(",", "\t")),
        ("table.csv", "gene,time,2^-ddCt\nA,0,2.1\nA,1,6.5\n"),
        ("table.csv", "gene,time,value,sd\nA,0,2.1,0.2\nA,1,-0.3,0.2\n"),
    ],
)
def test_levels_that_only_seem_to_speak_of_logs(write, name, text):
    assert read(write(text, name)).matrix.iloc[0, 0] == 2.1


@pytest.mark.parametrize(
    ("header", "values", "log"),
    [
        ("log2FoldChange", None, np.log2),
        ("expression (log10)", None, np.log10),
        ("log2(TPM + 1)", None, lambda x: np.log2(x + 1)),
        ("ln_ratio", None, np.log),
        ("logCPM", "log2", np.log2),
        ("value", "log1p", np.log1p),
        ("value", "ln", np.log),
        ("value", "log10", np.log10),
    ],
)
def test_a_log_is_undone_in_its_own_base(header, values, log):
    data = read(pd.DataFrame({"gene": "A", "time": [0, 1], header: log(np.array([0.5, 8]))}), values=values)
    assert data.matrix.loc["A"].tolist() == pytest.approx([0.5, 8])


@pytest.mark.parametrize("header", ["logFC", "log_expression", "ddCt"])
def test_a_log_of_unknown_base_is_asked_about(header):
    with pytest.raises(InputError, match=f"called '{header}'"):
        read(pd.DataFrame({"gene": "A", "time": [0, 1], header: [1, 2]}), columns={"value": header})


def test_the_sd_of_a_log_becomes_that_of_the_level():
    data = read(pd.DataFrame({"gene": "A", "time": [0, 1], "log2FC": [0, 3], "sd": 0.01}))
    draws = 2 ** np.random.default_rng(0).normal([0, 3], 0.01, (20000, 2))
    np.testing.assert_allclose(data.sd.loc["A"], draws.std(axis=0), rtol=0.02)


def test_a_logged_anndata(cases):
    anndata = pytest.importorskip("anndata")
    data, stored = read(cases / "log1p.h5ad"), anndata.read_h5ad(cases / "log1p.h5ad")
    assert data.kind == "counts"
    np.testing.assert_array_equal(data.matrix.T, stored.raw.X)
    stored.raw = None
    for values in (None, "normalised"):
        np.testing.assert_allclose(read(stored, values=values).matrix.T, np.expm1(stored.X), atol=1e-9)
    with pytest.raises(InputError, match=r"ln\(x \+ 1\), not log2"):
        read(stored, values="log2")
    stored.uns["log1p"]["base"] = 2
    np.testing.assert_allclose(read(stored).matrix.T, np.exp2(stored.X) - 1)
    stored.X -= stored.X.mean(axis=0)
    with pytest.raises(InputError, match="scaled"):
        read(stored)


def test_estimated_counts_are_counts_in_every_layout(cases):
    path = cases / "long_estimated_counts.csv.gz"
    rows = pd.read_csv(path)
    matrix, sheet = rows.pivot(index="gene", columns="sample", values="count"), rows[["sample", "time"]]
    wide = rows.pivot(index="gene", columns="time", values="count")
    for data in (read(path), read(rows), read(matrix, sheet.drop_duplicates()), read(wide)):
        assert data.kind == "counts"
        factors = data.samples["size_factor"]
        np.testing.assert_allclose(factors / factors.iloc[0], [1, 2, 1, 3, 1, 1], rtol=0.02)


def test_depth_is_not_taken_for_activity(cases):
    files = cases / "depth_counts.csv", cases / "depth_samples.csv"
    with pytest.raises(InputError, match=r"sequencing depth.*`size_factors`"):
        read(*files)
    assert read(*files, size_factors=1).samples["size_factor"].tolist() == [1] * 9


@pytest.mark.parametrize("seed", range(5))
def test_replicates_show_depth_beneath_a_response(seed):
    rng = np.random.default_rng(seed)
    times = [0, 1, 2, 4, 8, 12] * 2
    mean = 300 * (1 + rng.uniform(1, 5, (5, 1)) * np.sin(np.array(times) / 4)) * rng.gamma(100, 0.01, (5, 12))
    with pytest.warns(FitWarning, match="`size_factors`"):
        read(pd.DataFrame(rng.poisson(mean), list("ABCDE"), times))
    with pytest.raises(InputError, match="sequencing depth"):
        read(pd.DataFrame(rng.poisson(mean * rng.lognormal(0, 0.3, 12)), list("ABCDE"), times))


def flat_counts(depths, times, genes=5):
    rng = np.random.default_rng(0)
    mean = rng.lognormal(6, 1, (genes, 1)) * depths * rng.gamma(100, 0.01, (genes, len(times)))
    return pd.DataFrame(rng.poisson(mean), [f"G{number}" for number in range(genes)], times)


@pytest.mark.parametrize(
    "counts",
    [
        flat_counts([1, 2, 3, 1] * 2, [0, 1, 2, 4] * 2),
        flat_counts([1, 2, 3, 1], [0, 1, 2, 4], genes=1),
        flat_counts([1, 1.3, 1.2, 1], [0, 1, 2, 4], genes=2),
        flat_counts([1, 3, 2], [0, 1, 2]),
        flat_counts([1, 2, 3, 1, 3, 1, 1, 2], [0, 1, 2, 4] * 2).mask(np.eye(5, 8, dtype=bool)),
    ],
    ids=["the same in both replicates", "one gene", "no replicates", "three samples", "missing values"],
)
def test_no_model_is_built_on_what_may_be_depth(counts):
    with pytest.raises(InputError, match=r"sequencing depth.*`size_factors`"):
        tfgp.Linear(read(counts))


def test_control_genes_give_the_depths():
    depths = np.array([1, 2, 0.25, 2])
    counts = flat_counts(depths, [0, 1, 2, 4], genes=12)
    counts.iloc[5:] *= [1, 5, 9, 3]
    data = read(counts, size_factors=["G0", "G1", "G2", "G3", "G4"])
    np.testing.assert_allclose(data.samples["size_factor"], depths, rtol=0.15)
    with pytest.raises(InputError, match="control gene 'ACTB'"):
        read(counts, size_factors=["G0", "ACTB"])


def test_a_long_list_of_targets_is_not_normalised_to_itself():
    depths = np.array([1, 2, 0.25, 2] * 2)
    counts = flat_counts(depths, [0, 1, 2, 4] * 2, genes=300)
    np.testing.assert_allclose(read(counts).samples["size_factor"], depths, rtol=0.05)
    response = 1 + np.random.default_rng(1).uniform(0, 4, (300, 4)) * [0, 1, 2, 1]
    with pytest.raises(InputError, match="would remove the response"):
        read(flat_counts(np.tile(response, 2), [0, 1, 2, 4] * 2, genes=300))


def test_nor_is_one_without_replicates():
    rng, times = np.random.default_rng(2), np.arange(8)
    depths = np.array([1, 1.2, 1.6, 2, 2, 1.6, 1.2, 1])
    found = read(flat_counts(depths, times, genes=300)).samples["size_factor"]
    np.testing.assert_allclose(found / found.iloc[0], depths, rtol=0.05)
    response = 1 + rng.uniform(1, 6, (300, 1)) * np.exp(-((times - rng.uniform(3, 5, (300, 1))) ** 2) / 6)
    with pytest.raises(InputError, match="would remove the response"):
        read(flat_counts(response, times, genes=300))


@pytest.mark.parametrize(
    "options",
    [
        {"samples": SHEET.assign(library_size=DEPTHS * 1e7)},
        {"samples": SHEET.assign(**{"lib.size": [1e7, 1e7, 2e7], "norm.factors": [1, 2, 2]})},
        {"samples": SHEET.assign(reads=DEPTHS * 1e7), "columns": {"size_factor": "reads"}},
        {"samples": SHEET.assign(library_size=["1,000,000", "2,000,000", "4,000,000"])},
        {"samples": SHEET, "size_factors": DEPTHS * 1e7},
        {"samples": SHEET, "size_factors": SHEET.assign(total_reads=DEPTHS * 1e7)[::-1]},
    ],
)
def test_library_sizes_are_size_factors(options):
    assert read(COUNTS, **options).samples["size_factor"].tolist() == pytest.approx([0.5, 1, 2])


def test_an_empty_library_among_a_few_genes(cases):
    with pytest.warns(FitWarning, match="rep1_t3 is empty"):
        data = read(cases / "empty_library.csv", size_factors=1)
    assert data.samples.query("time == 3")["replicate"].tolist() == ["2"]
    assert len(data.samples) == 17
    assert len(read(cases / "empty_library.csv", size_factors=1, keep=True).samples) == 18


def test_genes_that_are_silent_in_every_replicate_are_no_empty_library():
    table = pd.DataFrame([[0, 0, 500, 600], [0, 0, 300, 200]], ["A", "B"], [0, 0, 2, 2])
    assert len(read(table, size_factors=1).samples) == 4
