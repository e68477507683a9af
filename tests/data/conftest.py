import gzip

import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


@pytest.fixture
def cases(request):
    """The folder of small made-up files, as pipelines and people write them."""
    return request.path.parent / "cases"
