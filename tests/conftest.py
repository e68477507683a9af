"""The public data sets, for every test that needs one."""

import os

import pytest

from tfgp.data import datasets
from tfgp.data.downloads import DownloadError


def _load_or_skip(loader):
    try:
        return loader()
    except DownloadError as error:
        if os.environ.get("TFGP_DATA"):
            raise  # the data are said to be there, so a skip would hide a fault
        pytest.skip(f"needs public data. {error}")


@pytest.fixture(scope="session")
def load_or_skip():
    return _load_or_skip


@pytest.fixture(scope="session")
def p53():
    return _load_or_skip(datasets.p53)


@pytest.fixture(scope="session")
def lexa():
    return _load_or_skip(datasets.lexa)


@pytest.fixture(scope="session")
def mef2():
    return _load_or_skip(datasets.mef2)


@pytest.fixture(scope="session")
def mcf7():
    return _load_or_skip(datasets.mcf7)
