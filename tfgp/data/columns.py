"""The names that columns go by, and the cleaning of the labels in them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import pandas as pd

type Columns = Mapping[str, str | Sequence[str] | None]

_SYMBOL = "(external|associated|official)?gene(short)?(name|symbol)s?|(hgnc|mgi)?symbols?|featurename"
_TIME_UNIT = "s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?"
_LOG = "(log(2|10|e|1p)?|ln)"
# Patterns for a header in lower case, without punctuation or a remark in brackets. The earlier pattern wins.
_SPELLINGS = {
    "gene": ["gene", f"genes|gene(stable)?ids?|ensembl(gene)?(id)?(version)?|feature(id)?|{_SYMBOL}"],
    "symbol": [_SYMBOL],
    "other_id": ["(entrez|ncbi).*|ensgene|genestableidversion|probe(set)?(id)?|id(ref)?|name"],
    "sample": ["sample", "samples|sample(id|name)|origident"],
    "condition": ["condition", "conditions|treatment|genotype", "group"],
    "factor": [
        "strain|cellline|tissue|dose|dosage|drug|compound|stimul(us|ation|ant)|ligand|agent|inhibitor|diet"
        "|perturbation|knock(down|out)|s[ih]rna|infection|genotypevariation|lineage|branch"
    ],
    "replicate": ["replicate", "replicates|rep|biologicalreplicate|biorep"],
    "subject": ["(donor|subject|patient|individual|animal|mouse)(id)?"],
    "time": [
        "time",
        "times|timepoints?|t|hours?|minutes?|days?",
        f"(t|time(point)?)(in)?({_TIME_UNIT})|(time|{_TIME_UNIT})+(post|after|since).*|[hd]p[ift]|zt|weeks?",
    ],
    "pseudotime": ["pseudotime", ".*pseudotime.*|latenttime"],
    "lineage": ["lineage|branch"],
    "unit": ["(time|halflife)units?", "units?"],
    "batch": ["batch"],
    "size_factor": ["sizefactors?"],
    "library_size": ["lib(rary)?sizes?", "total(counts|reads)|(sequencing)?depth|ncount(s|rna)"],
    "norm_factor": ["normfactors?"],
    "value": [
        "value",
        "values|expression|counts?",
        "(est(imated)?|expected|raw|read)counts?|numreads",
        f"{_LOG}?(norm(ali[sz]ed)?|rel(ative)?)?(value|expr(ession)?|counts?|[tc]pm|[rf]pkm|foldchange|fc|ratio"
        f"|intensity|signal|abundance){_LOG}?|{_LOG}|lfc|rq|2?(d|δ|delta)+c[tq]",
    ],
    "sd": ["sd", "std|stdev|stddev|standarddeviation"],
    "source": ["(source|tf|regulator)(gene)?(symbol|name)", "source", "tf|regulator|transcriptionfactor"],
    "target": ["target(gene)?(symbol|name)", "target", "targets|targetgene|gene"],
    "weight": ["weight"],
    "sign": ["mor|sign|modeofregulation|tfmode", "mode|effect|regulation(type)?", "rho|cor(r|relation)?"],
    "tf": ["tf|transcriptionfactor|protein"],
}
_PATTERNS = {role: list(map(re.compile, patterns)) for role, patterns in _SPELLINGS.items()}
_ANNOTATION_WORDS = re.compile(
    "chr|chrom|chromosome|seqnames?|start|end|strand|position|locus|(gene|effective)?(length|width)|gc"
    "|description|(gene)?(bio)?type|gene|transcripts?|transcriptids|taxid"
)
_MISSING_WORDS = "NA N/A n/a na NaN nan NAN #N/A NULL null None - – — ."
MISSING = ("", *_MISSING_WORDS.split())


def words(header: str) -> list[str]:
    """The words of `halfLife_min` are half, life and min."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())


def header_key(header: str) -> str:
    return "".join(words(re.sub(r"(?<=.)[(\[].*[)\]]$", "", header)))


@lru_cache(maxsize=4096)  # each header of a wide matrix is looked up for every role
def _ranks(header: str) -> dict[str, int]:
    """The roles that a header may name, each with the number of the pattern that it matches."""
    key = header_key(header)
    return {
        role: rank
        for role, patterns in _PATTERNS.items()
        for rank, pattern in reversed(list(enumerate(patterns)))
        if pattern.fullmatch(key)
    }


def rank_for(role: str, header: str) -> int | None:
    """How good a name the header is for this role, from 0 for the best. None if it is no name for it."""
    return _ranks(header).get(role)


def roles_among(headers: Iterable[str]) -> set[str]:
    return {role for header in headers for role in _ranks(header)}


def is_annotation(header: str) -> bool:
    """Whether a column describes the genes, as featureCounts' Chr, Start and Length do."""
    names_genes = bool(roles_among([header]) & {"gene", "other_id"})
    return not header or names_genes or any(map(_ANNOTATION_WORDS.fullmatch, words(header)))


def columns_call(role: str, *headers: str) -> str:
    """The argument that gives these columns a role, for a message."""
    value = json.dumps(headers[0] if len(headers) == 1 else headers, ensure_ascii=False) if headers else None
    return f'`columns={{"{role}": {value}}}`'


def as_label(cell: object) -> str:
    """A cell as a name. Spreadsheets and DataFrames turn the label 1 into 1.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell).strip()


def without_versions(genes: pd.Series) -> pd.Series:
    """Ensembl IDs without the version, which differs between releases of the annotation."""
    return genes.str.replace(r"^(ENS[A-Z]*\d{6,})\.\d+", r"\1", regex=True)
