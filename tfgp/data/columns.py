"""The names that columns go by, and the cleaning of the labels in them."""

import re
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

# The first spelling wins over the others, wherever it stands.
_SPELLINGS = {
    "gene": "gene genes geneid genename genesymbol symbol ensemblid ensemblgeneid feature featureid",
    "sample": "sample samples sampleid samplename",
    "condition": "condition conditions treatment group genotype",
    "replicate": "replicate replicates rep biologicalreplicate biorep",
    "time": "time times timepoint t hour hours minute minutes day days",
    "batch": "batch",
    "size_factor": "sizefactor sizefactors",
    "value": "value values expression count counts",
    "sd": "sd std stdev stddev standarddeviation",
    "source": "source tf regulator transcriptionfactor sourcegenesymbol",
    "target": "target targets targetgene targetgenesymbol gene",
    "weight": "weight mor sign modeofregulation",
}
_KEYS = {role: frozenset(spellings.split()) for role, spellings in _SPELLINGS.items()}
_ANNOTATIONS = (
    "chr chrom chromosome start end strand length genelength width effectivelength description biotype "
    "genebiotype genetype entrez entrezid name id transcriptids"
)
_MISSING_WORDS = "NA N/A n/a na NaN nan NAN #N/A NULL null None - – — ."
MISSING = ("", *_MISSING_WORDS.split())


def split_unit(header: str) -> tuple[str, str]:
    """A header's name and the unit after it, as in `Time (h)` or `time_min`. The unit may be empty."""
    in_brackets = r"(.+?)\s*[(\[](.*)[)\]]"
    after_time = r"(time(?:[ _.-]?point)?)[ _./-]+(?:in[ _])?(?!point)([a-z]+)\.?"
    match = re.fullmatch(in_brackets, header) or re.fullmatch(after_time, header, re.IGNORECASE)
    return (match[1], match[2].strip()) if match else (header, "")


@lru_cache(maxsize=4096)  # each header of a wide matrix is looked up for every role
def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", split_unit(header)[0].lower())


def headers_for(role: str, headers: Iterable[str]) -> list[str]:
    """The headers that could name the column with this role."""
    spellings = _SPELLINGS[role].split()
    found = [header for header in headers if _key(header) in spellings]
    return [header for header in found if _key(header) == spellings[0]] or found


def roles_among(headers: Iterable[str]) -> set[str]:
    keys = {_key(header) for header in headers}
    return {role for role, spellings in _KEYS.items() if keys & spellings}


def is_annotation(header: str) -> bool:
    """Whether a matrix's column describes the genes, as featureCounts' Chr, Start and Length do."""
    return not header or _key(header) in f"{_ANNOTATIONS} {_SPELLINGS['gene']}".split()


def as_label(cell: object) -> str:
    """A cell as a name. Spreadsheets and DataFrames turn the label 1 into 1.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell).strip()


def without_versions(genes: pd.Series) -> pd.Series:
    """Ensembl IDs without the version, which differs between releases of the annotation."""
    return genes.str.replace(r"^(ENS[A-Z]*\d{6,})\.\d+", r"\1", regex=True)
