import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat

from tfgp.data import datasets, downloads
from tfgp.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A made-up LexA file on a loopback server, with an empty cache and no TFGP_DATA."""
    genes = np.array(["recA", "lexA"], dtype=object)
    path = tmp_path / "made_up.mat"
    savemat(path, {"times": [0, 5, 10], "rawExp": {"genes": genes, "data": [[1, 4], [2, 5], [3, 6]]}})
    monkeypatch.delenv("TFGP_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield downloads.PublicFile(url, path.name, hashlib.sha256(path.read_bytes()).hexdigest())
        server.shutdown()


def test_a_download_is_read_and_cached(served, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "LEXA", served)
    np.testing.assert_array_equal(datasets.lexa().matrix, [[1, 2, 3], [4, 5, 6]])
    (tmp_path / served.name).unlink()
    assert datasets.lexa().genes == ["recA", "lexA"]


def test_a_changed_download_is_refused_and_not_cached(served, tmp_path):
    with pytest.raises(InputError, match="SHA-256"):
        replace(served, sha256="0" * 64).fetch()
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_says_what_to_do(served):
    with pytest.raises(downloads.DownloadError, match="TFGP_DATA"):
        replace(served, name="absent.mat").fetch()


def test_the_local_folder_comes_first_and_is_checked_too(served, tmp_path, monkeypatch):
    monkeypatch.setenv("TFGP_DATA", str(tmp_path))
    assert served.fetch() == tmp_path / served.name
    (tmp_path / served.name).write_text("changed")
    with pytest.raises(InputError, match="SHA-256"):
        served.fetch()


def test_p53(p53):
    assert p53.genes == ["DDB2", "BIK", "TNFRSF10B", "CDKN1A", "SESN1"]
    assert (p53.sd.shape, p53.time_unit) == ((5, 21), "h")
    first = p53.matrix.loc["CDKN1A", p53.samples["replicate"] == "1"]
    assert p53.samples["time"][first.idxmax()] == 4


def test_fifty_genes_begin_with_ddb2(p53, load_or_skip):
    fifty = load_or_skip(datasets.p53_fifty_genes)
    assert fifty.sd.shape == (50, 21)
    assert fifty.matrix.iloc[0].corr(p53.matrix.loc["DDB2"]) > 0.99


def test_lexa(lexa):
    assert (lexa.matrix.shape, lexa.sd, lexa.time_unit) == ((14, 6), None, "min")
    assert lexa.samples["time"].tolist() == [0, 5, 10, 20, 40, 60]


def test_mef2(mef2):
    assert mef2.genes[:4] == ["Mef2", "RyR", "FBgn0022740", "ttk"]
    assert (mef2.sd.shape, mef2.time_unit) == ((7, 36), "h")


def test_mcf7(mcf7):
    assert (mcf7.matrix.shape, mcf7.kind) == ((24864, 63), "counts")
    assert mcf7.samples.groupby("condition").size().to_dict() == {"IR": 26, "p53sh": 15, "IR_Nutlin": 22}
    assert "GSM2671258" not in mcf7.matrix


def test_mcf7s_technical_factor_is_not_the_p53_response(mcf7):
    strongest = mcf7.samples.loc[mcf7.factors["factor_1"].idxmax()]
    assert strongest[["condition", "replicate", "time"]].tolist() == ["IR", "2", 0]
    for gene in ("CDKN1A", "MDM2"):
        level = np.log(mcf7.matrix.loc[gene] / mcf7.samples["size_factor"])
        assert mcf7.factors.corrwith(level).abs().max() < 0.3


def test_mcf7_half_lives_are_in_hours(load_or_skip):
    assert load_or_skip(datasets.mcf7_half_lives)["CDKN1A"] == pytest.approx(4.9, abs=0.05)


def test_nfkb(load_or_skip):
    mrna, nascent, emsa = map(load_or_skip, (datasets.nfkb, datasets.nfkb_nascent, datasets.nfkb_measured))
    assert (mrna.matrix.shape, mrna.conditions, mrna.kind) == ((177, 42), ["LPS", "TNF", "IL1"], "normalised")
    assert (nascent.matrix.shape, nascent.conditions) == ((171, 12), ["LPS", "TNF"])
    assert mrna.matrix.loc["Egr4", "TNF_rep1_t1"] == 9.9442
    assert emsa.loc[emsa["value"].idxmax()].tolist() == ["LPS", 1.5, 42.6]


def test_smad(load_or_skip):
    genes, protein = map(load_or_skip, (datasets.smad, datasets.smad_measured))
    assert (genes.matrix.shape, genes.conditions) == ((12, 30), ["TGFb", "untreated"])
    assert genes.matrix.loc["Bmp4", "TGFb_rep1_t10"] == 2.7801
    assert protein.loc[protein["value"].idxmax()].tolist() == ["TGFb", 1, 58.37]


def test_dbp_peaks_at_dusk_in_the_liver(load_or_skip):
    liver = load_or_skip(datasets.liver)
    assert (liver.matrix.shape, liver.conditions) == ((25546, 36), ["HFD", "NC"])
    assert liver.samples["time"][liver.matrix.loc["Dbp"].idxmax()] in (8, 12)


@pytest.mark.parametrize(
    ("organism", "edges", "edge"),
    [("human", 13223, ["TP53", "MDM2", 1]), ("mouse", 12895, ["Trp53", "Mdm2", 1])],
)
def test_dorothea(load_or_skip, organism, edges, edge):
    network = load_or_skip(lambda: datasets.network(organism))
    assert len(network) == edges
    assert edge in network.to_numpy().tolist()
    assert network.equals(datasets.network(organism))


def test_an_unknown_organism():
    with pytest.raises(InputError, match="human, mouse"):
        datasets.network("yeast")
