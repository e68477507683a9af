"""The one type that holds expression data."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tfgp.data.columns import without_versions
from tfgp.errors import InputError, known_names, unknown_name
from tfgp.wording import counted, listed

ONLY_CONDITION = "all"
KINDS = {
    "gaussian": "measurements with Gaussian noise",
    "counts": "read counts",
    "normalised": "normalised expression, with noise that grows with the level",
}


def replicate_labels(labels: Iterable[object]) -> np.ndarray:
    """Replicate labels for an output table: integers if every label is one, else strings."""
    text = np.array([str(label) for label in labels], dtype=object)
    if all(re.fullmatch(r"0|[1-9]\d{0,17}", label) for label in set(text)):
        return text.astype(np.int64)
    return text


def sample_names(samples: pd.DataFrame) -> pd.Index:
    """Names such as `IR_rep1_t2.5`, for samples that are known only by condition, replicate and time."""
    rows = samples[["condition", "replicate", "time"]].itertuples(index=False)
    return pd.Index(
        f"{'' if condition == ONLY_CONDITION else condition + '_'}rep{replicate}_t{time:.15g}"
        for condition, replicate, time in rows
    )


@dataclass(frozen=True, eq=False, repr=False)
class TimeCourse:
    """Expression of genes in samples taken over time. `tfgp.read` makes one.

    Attributes:
        matrix: genes × samples; NaN is missing. Counts are raw, and logarithms are already undone.
        samples: one row per column of `matrix`, ordered by condition, replicate and time. Beside those it
            has size_factor, and may have batch and the technical factors factor_1, factor_2, ...
        kind: "gaussian", "counts" or "normalised".
        sd: known standard deviations, shaped like `matrix`.
        time_unit: such as "h" or "min"; None if unknown.
        notes: what was done to the input, or left out of it.
        aliases: the genes that each other name may mean, such as a symbol beside an Ensembl ID.
    """

    matrix: pd.DataFrame
    samples: pd.DataFrame
    kind: str
    sd: pd.DataFrame | None = None
    time_unit: str | None = None
    notes: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def genes(self) -> list[str]:
        """The genes' names, in the order of `matrix`."""
        return self.matrix.index.tolist()

    @property
    def conditions(self) -> list[str]:
        """The conditions' names, in order. Data with no conditions have one, called "all"."""
        return self.samples["condition"].unique().tolist()

    @property
    def factors(self) -> pd.DataFrame:
        """Each sample's score on the technical factors; no columns if there are none."""
        return self.samples.filter(regex=r"^factor_\d+$")

    def gene_name(self, name: str) -> str:
        """A gene's name in these data, from any of its IDs. An unknown or ambiguous name is an error."""
        if name in self.matrix.index:
            return name
        if pd.notna(gene := self.find_genes(pd.Series([str(name)])).item()):
            return gene
        if genes := self.aliases.get(name):
            raise InputError(
                f"The name {name} is repeated: it may mean {listed(genes)}. Name one of them, or add them up by"
                " reading the data with `sum_repeated`."
            )
        raise unknown_name("gene", name, [*self.genes, *self.aliases])

    def find_genes(self, names: pd.Series) -> pd.Series:
        """`gene_name` of many names, with NaN in place of an error."""
        plain = without_versions(names)
        found = plain.map({alias: genes[0] for alias, genes in self.aliases.items() if len(genes) == 1})
        return plain.where(plain.isin(self.matrix.index), found.astype(object))

    def select(
        self,
        genes: Iterable[str] | None = None,
        conditions: Iterable[str] | None = None,
        times: tuple[float | None, float | None] | None = None,
        exclude: Iterable[str] | None = None,
    ) -> "TimeCourse":
        """A part of the data, which keeps the size factors and technical factors of the whole matrix.

        Args:
            genes: by any of their IDs. They come in the order given.
            conditions: the conditions to keep.
            times: (first, last), both included; None leaves an end open.
            exclude: samples to leave out, by their names in `samples`.

        Example:
            >>> data.select(genes=["G1", "G2"], conditions=["treated"], times=(None, 8))
        """
        rows = self.matrix.index
        if genes is not None:
            rows = pd.Index(
                map(self.gene_name, [genes] if isinstance(genes, str) else genes), name=rows.name
            ).unique()
        wanted = pd.Series(True, self.samples.index)
        if conditions is not None:
            wanted &= self.samples["condition"].isin(known_names("condition", conditions, self.conditions))
        if times is not None:
            wanted &= self.samples["time"].between(*_window(times))
        if exclude is not None:
            wanted &= ~self.samples.index.isin(known_names("sample", exclude, self.samples.index))
        if len(rows) == 0:
            raise InputError("No gene is selected. Name at least one, or leave `genes` out to keep them all.")
        if not wanted.any():
            raise InputError(f"No sample is selected. Widen the selection; the data are:\n{self.describe()}")
        return replace(
            self,
            matrix=self.matrix.loc[rows, wanted],
            samples=self.samples[wanted],
            sd=None if self.sd is None else self.sd.loc[rows, wanted],
            aliases={name: own for name, own in self.aliases.items() if any(gene in rows for gene in own)},
        )

    def to_frame(self) -> pd.DataFrame:
        """A long table of gene, condition, replicate, time, value and, where known, sd."""
        gene, sample = np.nonzero(self.matrix.notna().to_numpy())
        columns = {
            "gene": self.matrix.index[gene],
            "condition": self.samples["condition"].to_numpy()[sample],
            "replicate": replicate_labels(self.samples["replicate"])[sample],
            "time": self.samples["time"].to_numpy()[sample],
            "value": self.matrix.to_numpy()[gene, sample],
        }
        if self.sd is not None:
            columns["sd"] = self.sd.to_numpy()[gene, sample]
        return pd.DataFrame(columns)

    def describe(self) -> str:
        """What was understood of the input, for a person to check."""
        missing = int(self.matrix.isna().to_numpy().sum())
        lines = [
            f"{counted(len(self.matrix), 'gene')} ({listed(self.genes)})"
            f" in {counted(len(self.samples), 'sample')}",
            f"Values: {KINDS[self.kind]}"
            + ("" if self.sd is None else ", with known sd")
            + (f"; {missing:,} missing" if missing else ""),
        ]
        for condition, samples in self.samples.groupby("condition", sort=False):
            times = np.unique(samples["time"])
            lines.append(
                ("Design" if self.conditions == [ONLY_CONDITION] else f"Condition {condition}")
                + f": {counted(samples['replicate'].nunique(), 'replicate')}, {counted(len(times), 'time')}"
                + f" ({listed((f'{time:g}' for time in times), 16)}"
                + (f" {self.time_unit})" if self.time_unit else "; unit not given)")
            )
        if self.aliases:
            alias, genes = next(iter(self.aliases.items()))
            lines.append(f"Genes also go by other names, as {genes[0]} does by {alias}")
        if "batch" in self.samples:
            lines.append(f"Batches: {listed(self.samples['batch'].unique())}")
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def __repr__(self) -> str:
        return self.describe()


def _window(times: tuple[float | None, float | None]) -> tuple[float, float]:
    try:
        first, last = times
        return -np.inf if first is None else float(first), np.inf if last is None else float(last)
    except (TypeError, ValueError):
        raise InputError(f"`times` must be two numbers, (first, last), not {times!r}.") from None
