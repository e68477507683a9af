"""The Python blocks of the README and the manual, and the examples of docstrings, run as a reader would paste them."""

import doctest
import inspect
import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import tfgp
from tfgp.simulation import pulse, step

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW = {"tutorial.md", "recipes.md"}  # they fit real data
blocks = runpy.run_path(str(ROOT / "docs" / "pictures.py"))["blocks"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW))
        for page in PAGES
        if blocks(page)
    ],
)
def test_the_code_of_a_page_runs(page, load_or_skip):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        load_or_skip(lambda block=block: exec(compile(block, str(page), "exec"), namespace))


@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_is_kept_with_its_pictures(notebook):
    text = notebook.read_text(encoding="utf-8")
    assert "plot" not in text or '"image/png"' in text


def public_names():
    found = {name: getattr(tfgp, name) for name in tfgp.__all__}
    for module in (
        tfgp.datasets,
        tfgp.plots,
        tfgp.cov,
        inspect.getmodule(tfgp.simulate),
        inspect.getmodule(pulse),
    ):
        for name, member in inspect.getmembers(module, callable):
            if getattr(member, "__module__", "").startswith(module.__name__):
                found[name] = member
    for owner in (tfgp.Fit, tfgp.Model, tfgp.TimeCourse):
        found |= {
            f"{owner.__name__}.{name}": member for name, member in inspect.getmembers(owner) if name[0] != "_"
        }
    return {"tfgp": tfgp} | {name: member for name, member in found.items() if name[0] != "_"}


def test_every_public_name_has_a_docstring():
    undocumented = [name for name, member in public_names().items() if not inspect.getdoc(member)]
    # The class's own docstring describes its fields.
    assert [name for name in undocumented if f"{name.split('.')[-1]}:" not in tfgp.TimeCourse.__doc__] == []


def test_the_examples_of_docstrings_run():
    data = tfgp.simulate({"control": pulse(12), "treated": step(12)}, range(0, 13, 2), seed=1).data
    model = tfgp.Linear(data)
    given = {"tfgp": tfgp, "data": data, "model": model, "fit": model.fit("laplace", seed=1, draws=100)}
    examples = {
        name: "".join(
            example.source for example in doctest.DocTestParser().get_examples(member.__doc__ or "")
        )
        for name, member in public_names().items()
    }
    assert "fit.peaks" in examples["Fit.peaks"]
    for name, code in examples.items():
        exec(compile(code, name, "exec"), dict(given))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
