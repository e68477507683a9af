"""The files of the usual pipelines, as they are."""

import numpy as np
import pandas as pd
import pytest

from tfgp.data import match_network, read, read_half_lives
from tfgp.errors import FitWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore:The depths are taken as equal")
SHEET = pd.DataFrame({"sample": ["s0", "s1", "s2"], "time": [0, 2, 4]})
P21 = "ENSG00000124762"


def edges(*targets):
    return pd.DataFrame({"source": "TP53", "target": targets, "weight": 1.0})


@pytest.mark.parametrize(
    ("name", "gene", "values"),
    [
        ("nfcore.tsv", "CDKN1A", [120, 260.5, 910]),
        ("biomart.csv", "CDKN1A", [120, 260, 910]),
        ("biomart.csv", "1026", [120, 260, 910]),
        ("htseq_header.tsv", "S7", [107, 207, 307]),
        ("rsem_matrix.tsv", "A", [120, 260, 910]),
        ("fc_star_folders.txt", "A", [120, 260, 910]),
    ],
)
def test_count_tables(cases, name, gene, values):
    data = read(cases / name, cases / "nfcore_sheet.csv")
    assert data.samples["time"].to_dict() == {"s0": 0, "s1": 2, "s2": 4}
    assert (data.kind, data.time_unit) == ("counts", "h")
    assert data.select(genes=[gene]).matrix.to_numpy().tolist() == [values]
    assert match_network(edges(gene), data)[0]["target"].tolist() == [data.gene_name(gene)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "Gene stable ID,Gene name,Gene start (bp),Gene % GC content,Chromosome/scaffold name",
            "{},{},5,41.5,6",
        ),
        ("hgnc_symbol,ensembl_gene_id_version,start_position,transcript_count", "{1},{0}.14,5,3"),
        ("gene_id,transcript_id(s),GeneSymbol", "{},ENST01,{}"),
        (",SYMBOL,ENTREZID", "{},{},1026"),
        ("gene_id", "{}.14|{}"),
        ("", "{}_{}"),
    ],
)
def test_a_gene_goes_by_either_id(write, header, row):
    rows = f"{row.format(P21, 'CDKN1A')},1,2,3\n{row.format('ENSG00000181163', 'NPM1')},4,5,6\n"
    data = read(write(f"{header},s0,s1,s2\n{rows}"), SHEET)
    assert data.select(genes=["CDKN1A", P21, f"{P21}.9"]).matrix.to_numpy().tolist() == [[1, 2, 3]]
    assert read_half_lives({"CDKN1A": 2}, data=data).to_dict() == {data.genes[0]: 2}


def test_symbols_may_be_the_names_and_ids_stand_in_for_missing_ones(write):
    table = write("gene_id,gene_name,s0,s1,s2\nE1,A,1,2,3\nE2,,4,5,6\nE3,NA,7,8,9\n")
    data = read(table, SHEET, columns={"gene": "gene_name"})
    assert (data.genes, data.gene_name("E1")) == (["A", "E2", "E3"], "A")


def test_a_long_table_has_both_ids_too(cases):
    rows = pd.read_csv(cases / "nfcore.tsv", sep="\t").melt(["gene_id", "gene_name"], var_name="sample")
    assert read(rows, SHEET).gene_name("CDKN1A") == read(rows.merge(SHEET)).gene_name("CDKN1A") == P21


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("long", [False, True])
def test_a_repeated_symbol_matters_only_as_a_target(with_ids, long):
    table = pd.DataFrame({"symbol": [f"G{n}" for n in range(40)] + ["G1"], "s0": range(41), "s1": 5, "s2": 7})
    if with_ids:
        table.insert(0, "gene_id", [f"E{n}" for n in range(41)])
    if long:
        table = table.melt(list(table.columns[:-3]), var_name="sample")
    data = read(table, SHEET)
    assert data.select(genes="G2").matrix.to_numpy().tolist() == [[2, 5, 7]]
    with pytest.raises(InputError, match=r"G1 is repeated.*sum_repeated"):
        data.select(genes="G1")
    with pytest.warns(FitWarning, match=r"G1.*sum_repeated"):
        assert match_network(edges("G1", "G2"), data)[1] == 1
    summed = read(table, SHEET, sum_repeated=True)
    assert summed.select(genes="G1").matrix.to_numpy().tolist() == [[41, 10, 14]]
    assert len(summed.genes) == 40


def test_a_copy_with_no_reads_makes_no_symbol_ambiguous(write):
    table = write("gene_id,gene_name,s0,s1,s2\nE1_PAR_Y,CD99,0,0,0\nE1,CD99,4,5,6\n")
    assert read(table, SHEET).gene_name("CD99") == "E1"


def test_logs_are_undone_before_they_are_summed(write):
    data = read(write("gene,0,1\nA,1,2\nA,3,4\n"), values="log2", sum_repeated=True)
    assert data.matrix.to_numpy().tolist() == [[10, 20]]


@pytest.mark.parametrize(
    "form",
    ["{}_ReadsPerGene.out.tab", "quant/{}/quant.sf", r"C:\run1\{}.counts.txt", "{0}/{0}_S3_L001.sorted.bam",
     "{}Aligned.out.bam", "star.{}.Aligned.sortedByCoord.out.bam", "counts.{}"],
)  # fmt: skip
def test_sample_names_within_file_names(form):
    names = ["wt_1", "wt_10", "wt_1_b"]
    table = pd.DataFrame([[1, 2, 3]], ["A"], [form.format(name) for name in names])
    data = read(table, pd.DataFrame({"sample": names[::-1], "time": [2, 1, 0]}))
    assert data.matrix.loc["A"].to_dict() == {"wt_1": 1, "wt_10": 2, "wt_1_b": 3}


def test_numbered_samples_after_r_has_renamed_them():
    table = pd.DataFrame([[1, 2, 3]], ["A"], ["X1", "X2", "X3"])
    assert read(table, pd.DataFrame({"tube": [3, 2, 1], "time": [0, 1, 2]})).matrix.loc["A"].tolist() == [
        3,
        2,
        1,
    ]


def test_the_reads_of_lanes_add_up():
    sheet = pd.DataFrame({"sample": ["a", "a", "b"], "time": [0, 0, 1], "total_reads": [1e6, 3e6, 1e6]})
    data = read(pd.DataFrame([[1, 2]], ["A"], ["a", "b"]), sheet)
    assert data.samples["size_factor"].tolist() == pytest.approx([2, 0.5])


def test_headers_may_say_what_the_values_are():
    table = pd.DataFrame([[1, 2, 3]], ["A"], ["s0_log2", "s1_log2", "s2_log2"])
    assert read(table, SHEET).matrix.loc["A"].tolist() == [2, 4, 8]


def test_two_files_of_one_sample_are_not_guessed_at():
    with pytest.raises(InputError, match=r"s0_a.bam, s0_b.bam"):
        read(pd.DataFrame([[1, 2, 3, 4]], ["A"], ["s0_a.bam", "s0_b.bam", "s1.bam", "s2.bam"]), SHEET)


@pytest.mark.parametrize("sheet", [None, SHEET])
def test_a_geo_series_matrix(cases, sheet):
    data = read(cases / "geo_series_matrix.txt", sheet, values="log2")
    assert data.samples["time"].to_dict() == {"s0": 0, "s1": 2, "s2": 4}
    np.testing.assert_allclose(np.log2(data.matrix.loc[["1_at", "2_at"]]), [[7.1, 7.9, 8.8], [5.1, 5.2, 6.3]])


def test_geo_describes_the_samples(write):
    def series(*characteristics):
        lines = [["!Series_summary", "Long, with commas"]] * 70 + [
            ["!Sample_title", "WT, 0h, rep1", "WT, 30min, rep1", "KO, 0h, rep1", "KO, 30min, rep1"],
            ["!Sample_geo_accession", "GSM1", "GSM2", "GSM3", "GSM4"],
            *(["!Sample_characteristics_ch1", *cells] for cells in characteristics),
            ["!series_matrix_table_begin"],
            ["ID_REF", "GSM1", "GSM2", "GSM3", "GSM4"],
            ["1_at", "100.5", "200.5", "300.5", "400.5"],
            ["!series_matrix_table_end"],
        ]
        return write("".join("\t".join(line) + "\n" for line in lines), "series.txt.gz")

    with pytest.raises(InputError, match='"condition": "title"'):
        read(series())
    assert read(series(), columns={"condition": "title"}).conditions == ["WT", "KO"]
    path = series(["genotype: a"] * 2 + ["genotype: b"] * 2, ["time: 0 h", "time: 0.5 h"] * 2)
    counts = pd.DataFrame([[1, 2, 3, 4]], ["A"], ["GSM1", "GSM2", "GSM3", "GSM4"])
    for data in (read(path), read(counts, path)):
        assert data.samples.loc["GSM4", ["condition", "replicate", "time"]].tolist() == ["b", "1", 0.5]


def test_repeated_headers_that_were_renamed(cases):
    data = read(pd.read_csv(cases / "repeated_headers.csv"))
    pd.testing.assert_frame_equal(data.to_frame(), read(cases / "repeated_headers.csv").to_frame())
    assert data.samples["time"].tolist() == [0, 2, 4, 8] * 2
    from_r = read(cases / "repeated_headers_from_R.csv")
    assert from_r.samples["time"].tolist() == [0, 2, 4] * 2
    assert from_r.matrix.loc["A"].tolist() == [1, 2.2, 3.1, 1.1, 2, 3.3]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("0,0.1,0.2,2,2.1,2.2", [0, 2] * 3),
        ("0,0.5,0.1,0.5.1", [0, 0.5] * 2),
        ("0h,0h.1,2h,2h.1", [0, 2] * 2),
        ("0...2,0...3,2...4,2...5", [0, 2] * 2),
        ("x0,x0_2,x2,x2_2", [0, 2] * 2),
        ("0h_1,0h_2,2h_1,2h_2", [0, 2] * 2),
        ("CT0,CT4,ZT8", [0, 4, 8]),
        ("0,0.1,0.25,1", [0, 0.1, 0.25, 1]),
        ("0,0.1,0.2,0.3", [0, 0.1, 0.2, 0.3]),
        ("0h,0.1h,2h,2.1h", [0, 0.1, 2, 2.1]),
    ],
)
def test_counters_and_fractions_in_headers(header, times):
    table = pd.DataFrame(100.5, ["A"], header.split(","))
    assert read(table).samples["time"].tolist() == times


def test_a_header_that_could_be_either_is_asked_about():
    with pytest.raises(InputError, match=r"0.1 may be a time, or a repeat of 0"):
        read(pd.DataFrame(100.5, ["A"], ["0", "0.1", "2", "4"]))
