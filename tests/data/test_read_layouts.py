"""Every way of writing one experiment down reads as that experiment."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tfgp.data import read

pytestmark = pytest.mark.filterwarnings("ignore:The depths are taken as equal")
COUNTS = pd.DataFrame(
    [[10, 25, 1400, 12, 27, 1350], [0, 3, 8, 1, 0, 9], [7, 7, 6, 5, 9, 8]],
    pd.Index(["MDM2", "nan", "BTG2"], name="gene"),
    ["a1", "a2", "a3", "b1", "b2", "b3"],
)
SHEET = pd.DataFrame({"sample": COUNTS.columns, "replicate": [1, 1, 1, 2, 2, 2], "time": [0, 0.5, 2] * 2})
LONG = "gene,time,value,sd\nA,0,1.5,0.1\nA,0.5,-2.25,0.2\nB,0,1234.5,0.3\nB,0.5,4,0.4\n"
GERMAN = LONG.replace(",", ";").replace(".", ",")


def assert_is_the_experiment(data):
    assert data.genes == ["MDM2", "nan", "BTG2"]
    assert data.kind == "counts"
    assert (data.matrix.dtypes == np.float64).all()
    np.testing.assert_array_equal(data.matrix, COUNTS)
    assert data.samples["replicate"].tolist() == list("111222")
    assert data.samples["time"].tolist() == [0, 0.5, 2] * 2
    assert data.samples.index.equals(data.matrix.columns)
    assert data.conditions == ["all"]


LONG_TEXTS = {
    "plain": LONG,
    "tabs": LONG.replace(",", "\t"),
    "spaces": LONG.replace(",", "  "),
    "padded": LONG.replace(",", " , "),
    "windows": "\ufeff" + LONG.replace("\n", "\r\n"),
    "decimal commas": GERMAN,
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in GERMAN.split()),
    "thousands": LONG.replace("1234.5", '"1,234.5"'),
    "thousands with decimal commas": GERMAN.replace("1234", "1.234"),
    "title": "My experiment, day one,,\nExported,today,,\n\n" + LONG,
    "empty rows": LONG.replace("\nB", "\n,,,\n\nB") + "\n\n",
    "comments": "# made by hand\n#" + LONG + "# the end\n",
    "joined files": LONG.replace("\nB,0,", "\ngene,time,value,sd\nB,0,"),
    "total": LONG + "Total,,1237.75,\n",
    "trailing delimiters": LONG.replace("\n", ",,\n").replace(",,", "", 1),
    "other headers": LONG.replace("gene,time,value,sd", "Gene ID,TIMEPOINT,Expression,SD"),
    "typographic minus": LONG.replace("-", "−"),
    "row numbers": "\n".join(f"{row or ''},{line}" for row, line in enumerate(LONG.split())),
}


@pytest.mark.parametrize("form", LONG_TEXTS)
def test_long_tables(write, form):
    data = read(write(LONG_TEXTS[form]))
    assert (data.genes, data.kind) == (["A", "B"], "gaussian")
    assert data.samples["time"].tolist() == [0, 0.5]
    np.testing.assert_array_equal(data.matrix, [[1.5, -2.25], [1234.5, 4]])
    np.testing.assert_array_equal(data.sd, [[0.1, 0.2], [0.3, 0.4]])


def feature_counts():
    table = COUNTS.rename(columns="/runs/{}.bam".format).rename_axis("Geneid")
    annotation = pd.DataFrame({"Chr": "1;1", "Start": 5, "End": 9, "Strand": "+;+", "Length": 4}, table.index)
    return '# Program:featureCounts v2; Command:"featureCounts" "-a"\n' + annotation.join(table).to_csv(
        sep="\t"
    )


MATRIX_TEXTS = {
    "counts.csv": COUNTS.to_csv(),
    "counts.tsv.gz": COUNTS.to_csv(sep="\t"),
    "write_csv.csv": COUNTS.rename_axis("").to_csv(quoting=2),
    "write_table.txt": COUNTS.to_csv(sep=" ", index_label=False, quoting=2),
    "featurecounts.txt": feature_counts(),
    "htseq.csv": COUNTS.to_csv() + "__no_feature,1,1,1,1,1,1\n",
    "padded.csv": COUNTS.to_csv(quoting=2).replace(",", ", "),
    "reversed.csv": COUNTS.iloc[:, ::-1].to_csv(),
    "described.csv": COUNTS.assign(remark="fine").to_csv(),
    "capitals.csv": COUNTS.rename(columns=str.upper).to_csv(),
}


@pytest.mark.parametrize("name", MATRIX_TEXTS)
def test_matrix_with_a_shuffled_sheet(write, name):
    sheet = write(SHEET.sample(frac=1, random_state=0).to_csv(index=False), "sheet.csv")
    assert_is_the_experiment(read(write(MATRIX_TEXTS[name], name), sheet))


def test_excel_with_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "counts.xlsx") as book:
        pd.DataFrame([["Irradiation, March"]]).to_excel(book, header=False, index=False)
        COUNTS.to_excel(book, startrow=2)
    SHEET.to_excel(tmp_path / "sheet.xlsx", index=False)
    assert_is_the_experiment(read(tmp_path / "counts.xlsx", tmp_path / "sheet.xlsx"))


@pytest.mark.parametrize(
    "counts", [COUNTS, COUNTS.rename_axis(None), COUNTS.reset_index(), COUNTS.astype("Int64")]
)
@pytest.mark.parametrize(
    "sheet", [SHEET, SHEET.set_index("sample").rename_axis(None), SHEET.drop(columns="replicate")]
)
def test_data_frames(counts, sheet):
    before = counts.copy()
    assert_is_the_experiment(read(counts, sheet))
    pd.testing.assert_frame_equal(counts, before)


def test_anndata(tmp_path, monkeypatch):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    obs = SHEET.set_index("sample").astype({"replicate": "category"})
    data = anndata.AnnData(csr_matrix(COUNTS.T.to_numpy()), obs, pd.DataFrame(index=COUNTS.index))
    assert_is_the_experiment(read(data))
    data.layers["counts"], data.X = data.X, np.log1p(data.X)
    data.write_h5ad(tmp_path / "data.h5ad")
    assert_is_the_experiment(read(tmp_path / "data.h5ad"))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_is_the_experiment(read("~/data.h5ad"))


@pytest.mark.parametrize(
    "header",
    ["0,0.5,2,0,0.5,2", "0h,30min,2h,0,0.5 h,120 min", "T0_rep1,T0.5_rep1,T2_rep1,T0_rep2,T0.5_rep2,T2_rep2"],
)
def test_times_as_headers(write, header):
    assert_is_the_experiment(read(write(f"gene,{header}\n" + COUNTS.to_csv(header=False))))


def test_times_as_headers_beside_a_replicate_column():
    halves = {1: COUNTS.iloc[:, :3], 2: COUNTS.iloc[:, 3:]}
    table = pd.concat(
        half.set_axis([0, 0.5, 2], axis=1).assign(Rep=number) for number, half in halves.items()
    )
    assert_is_the_experiment(read(table))


def test_long_table_with_sample_names():
    rows = COUNTS.reset_index().melt("gene", var_name="sample", value_name="count")
    assert_is_the_experiment(read(rows, SHEET))
    assert_is_the_experiment(read(rows.merge(SHEET)))
    assert_is_the_experiment(read(rows.merge(SHEET).drop(columns=["sample", "replicate"])))


def test_samples_are_ordered_by_first_condition_then_natural_replicate_then_time():
    rows = [("A", c, r, t, 0.5) for c in ("wt", "ko") for r in ("r10", "r2") for t in (10, 9)]
    data = read(pd.DataFrame(rows, columns=["gene", "condition", "replicate", "time", "value"]))
    expected = [[c, r, t] for c in ("wt", "ko") for r in ("r2", "r10") for t in (9, 10)]
    assert data.samples[["condition", "replicate", "time"]].to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("header", "times", "wanted", "numbers", "unit"),
    [
        ("time", [0, 30, 120], None, [0, 30, 120], None),
        ("time", [0, 30, 120], "minutes", [0, 30, 120], "min"),
        ("time", ["0", "30min", "1h30min"], None, [0, 0.5, 1.5], "h"),
        ("time", ["-1h", "30 min", "day 1"], "min", [-60, 30, 1440], "min"),
        ("Time (min)", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("time_h", [0, "30min", 2], None, [0, 0.5, 2], "h"),
        ("Time (min.)", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("Time (minutes after IR)", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("Time [in min]", [0, 30, 120], None, [0, 30, 120], "min"),
        ("Time (w/o recovery)", [0, 1, 2], "h", [0, 1, 2], "h"),
        ("TimeMin", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("minutes_post_infection", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("Time..min.", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("Time (after 1 h of LPS, min)", [0, 30, 120], "h", [0, 0.5, 2], "h"),
        ("time", ["ZT0", "ZT4", "ZT8"], None, [0, 4, 8], "h"),
        ("Days", [0, 1, 2], None, [0, 1, 2], "d"),
        ("time", pd.to_timedelta([0, 30, 120], "min"), None, [0, 0.5, 2], "h"),
    ],
)
def test_time_units(header, times, wanted, numbers, unit):
    data = read(pd.DataFrame({"gene": "A", header: times, "value": 0.5}), time_unit=wanted)
    assert (data.samples["time"].tolist(), data.time_unit) == (numbers, unit)


def test_a_column_of_units():
    table = pd.DataFrame({"gene": "A", "time": [30, 2], "value": 0.5})
    assert read(table.assign(time_unit=["min", "hours"])).samples["time"].tolist() == [0.5, 2]
    assert read(table.assign(unit="RPKM")).time_unit is None


def test_missing_values_are_ordinary(write):
    data = read(write("gene,0,1,2\nA,1.5,NA,\nB,2.5,3.5,\nC,,,\n"))
    np.testing.assert_array_equal(data.matrix, [[1.5, np.nan], [2.5, 3.5]])
    assert "1 gene with no values: C" in data.describe()
    assert "1 sample with no values" in data.describe()


def test_gene_ids():
    ensembl = COUNTS.set_axis(["ENSG00000135679.25", "ENSG00000182378.15_PAR_Y", "AL627309.1"])
    assert read(ensembl, SHEET).genes == ["ENSG00000135679", "ENSG00000182378_PAR_Y", "AL627309.1"]
    assert read(COUNTS.set_axis([4193, 1026, 7832]), SHEET).genes == ["4193", "1026", "7832"]


def test_batches_are_kept():
    assert read(COUNTS, SHEET.assign(Batch=[1, 2] * 3)).samples["batch"].tolist() == list("121212")


def test_a_time_course_reads_as_itself():
    data = read(COUNTS, SHEET)
    assert read(data) is data


def test_importing_the_readers_loads_nothing_slow():
    code = "import sys, tfgp.data.datasets; print({'pymc', 'scipy', 'anndata', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_accent_is_one_letter_however_it_is_encoded():
    sheet = SHEET.assign(condition=["trait\u00e9", "traite\u0301"] * 3)
    assert read(COUNTS, sheet).conditions == ["traité"]


@pytest.mark.parametrize("last", ["A;1,5;NA", "A;1.5;NA", "A; 1.5; NA"])
def test_a_form_that_first_appears_far_down(write, last):
    whole_numbers = "".join(f"G{row};5;12\n" for row in range(100))
    data = read(write(f"gene;0;1\n{whole_numbers}{last}\n"))
    np.testing.assert_array_equal(data.matrix.loc["A"], [1.5, np.nan])


@pytest.mark.parametrize("name", ["#N/A", "#NAME?", "#REF!"])
def test_a_failed_lookup_of_a_gene_is_no_comment(write, name):
    data = read(write(f"gene,0,1\nA,1,2\n{name},3,4\n"))
    assert data.matrix.loc[name].tolist() == [3, 4]


def test_a_dose_of_a_thousand_is_not_a_dose_of_one():
    sheet = SHEET.assign(condition=["1"] * 3 + ["1,000"] * 3)
    assert read(COUNTS, sheet, size_factors=1).conditions == ["1", "1,000"]


def test_an_unused_column_without_a_header_is_listed(write):
    data = read(write("gene,time,value,\nA,0,1.5,\nA,1,2.5,failed\n"))
    assert data.notes == ("These columns of table.csv are not used: column 4.",)
