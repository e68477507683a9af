"""A Dask cluster on loopback gives the local results, even if it loses a worker."""

import os

import pandas as pd
import pytest
from genomes import KNOWN, genome, network

import tfgp

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::tfgp.FitWarning")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def data():
    return genome(0)[0]


class Unlucky:
    """A client whose first task ends the process of the worker that first runs it."""

    def __init__(self, client, marker):
        self.client, self.marker, self.cancel = client, marker, client.cancel

    def submit(self, work, batch, **options):
        marker = str(self.marker)

        def risky(batch):
            try:
                os.mkdir(marker)
            except FileExistsError:
                return work(batch)
            os._exit(1)

        return self.client.submit(risky, batch, **options)


def test_ranking_equals_the_local_one(client, data, tmp_path):
    fit = tfgp.Linear(data, targets=KNOWN).fit("laplace", seed=1, draws=200)
    local = fit.rank(data)
    for own in (client, Unlucky(client, tmp_path / "lost")):
        pd.testing.assert_frame_equal(fit.rank(data, client=own), local, rtol=1e-9)
    assert (tmp_path / "lost").exists()


def test_screening_equals_the_local_one(client, data, tmp_path):
    local = tfgp.screen(data, network(0), seed=1, top=0)
    for own in (client, Unlucky(client, tmp_path / "lost")):
        result = tfgp.screen(data, network(0), client=own, seed=1, top=0)
        pd.testing.assert_frame_equal(result.table, local.table, rtol=1e-9)
        pd.testing.assert_frame_equal(result.activity(), local.activity(), rtol=1e-9)
    assert (tmp_path / "lost").exists()
