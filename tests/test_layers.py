"""Imports run one way, as docs/architecture.md says."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tfgp

ROOT = Path(tfgp.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(node):
    """Also inside functions, and for annotations alone."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    if isinstance(node, ast.ImportFrom):
        yield from (full if (full := f"{node.module}.{a.name}") in FILES else node.module for a in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


IMPORTS = {name: set(imported(ast.parse(path.read_text(encoding="utf-8")))) for name, path in FILES.items()}


def test_there_is_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(FILES)


@pytest.mark.parametrize(
    ("part", "unknown"),
    [
        ("tfgp.data", ("pymc", "pytensor", "tfgp.models", "tfgp.ops")),
        ("tfgp.ops", ("tfgp.data", "tfgp.models")),
        ("tfgp.simulation", ("tfgp.models", "tfgp.ops")),
        (
            "tfgp.inference",
            ("tfgp.models.motif", "tfgp.models.specification", "tfgp.results", "tfgp.analysis"),
        ),
        ("tfgp.models.", ("tfgp.inference", "tfgp.quadrature", "tfgp.results", "nutpie")),
        ("tfgp.quadrature", ("pymc", "tfgp.inference", "tfgp.analysis", "tfgp.genome")),
        *(
            (part, ("tfgp.fit", "tfgp.loading"))
            for part in ("tfgp.analysis", "tfgp.genome", "tfgp.plots", "tfgp.report")
        ),
    ],
)
def test_a_part_knows_nothing_of_those_after_it(part, unknown):
    names = {name for module, own in IMPORTS.items() if module.startswith(part) for name in own}
    assert names
    assert not [name for name in names if name.startswith(unknown)]


def test_inference_names_no_parameter_of_a_motif():
    text = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "inference").glob("*.py"))
    assert not [
        name for name in ("decay", "basal", "sensitivity", "lengthscale", "michaelis") if name in text
    ]
