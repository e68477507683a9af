"""One table of observations, indexed by row, time and latent curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.data.timecourse import replicate_labels
from tfgp.errors import InputError
from tfgp.models.offsets import offset_design
from tfgp.models.settings import Settings
from tfgp.models.timeline import Timeline

_LEAST_CHANGE = 0.3  # even a gene that stays flat on one curve may depart there, by this share of the usual
_PRIOR_READS = 3.0  # how many reads the gene's mean counts for, in the level that weights a count


@dataclass(frozen=True)
class Assay:
    """What a layer observes, and how its variable and parameters are named."""

    name: str
    prefix: str
    species: str  # a method of `Species`
    of_genes: bool = True  # its rows are genes, which may depart from the TF


MRNA = Assay("expression", "", "mrna")
NASCENT = Assay("nascent", "nascent_", "transcription")
MEASURED = Assay("measured", "measured_", "activity", of_genes=False)


class Layer:
    """Attributes:
    rows: the genes, or the TFs that were measured.
    elapsed: the distinct times since the start.
    row, sample, time, curve, value, sd: by observation, sorted by curve. `time` indexes `elapsed`.
    normalised: rows × samples, divided by the size factors. `scale` is each row's SD in it.
    """

    def __init__(self, assay: Assay, data: TimeCourse, timeline: Timeline, settings: Settings) -> None:
        self.assay, self.data, self.rows, self.kind = assay, data, data.genes, data.kind
        self._timeline, samples = timeline, data.samples
        self.elapsed, self.sample_time = np.unique(timeline.since_start(samples["time"]), return_inverse=True)
        self.sample_curve = timeline.curve_of(samples)
        if (self.sample_curve < 0).any():
            lost = samples.loc[self.sample_curve < 0, list(timeline.curves.columns)].iloc[0]
            raise InputError(
                f"`{assay.name}` has the condition {' replicate '.join(map(str, lost))}, which the data lack. "
                f"Use the data's labels ({', '.join(timeline.data.conditions)}), or leave those rows out."
            )
        values = data.matrix.to_numpy()
        row, sample = np.nonzero(~np.isnan(values))
        order = np.argsort(self.sample_curve[sample], kind="stable")
        self.row, self.sample = row[order], sample[order]
        self.value = values[self.row, self.sample]
        self.time, self.curve = self.sample_time[self.sample], self.sample_curve[self.sample]
        known_sd = np.zeros_like(values) if data.sd is None else np.nan_to_num(data.sd.to_numpy())
        self.sd = known_sd[self.row, self.sample]
        self.size_factor = samples["size_factor"].to_numpy(float)[self.sample]
        self.normalised = values / samples["size_factor"].to_numpy()
        self._check(values)
        self._check(self.normalised)  # a control gene is constant once it has been divided by itself
        self.scale, self.mean = (
            np.nanstd(self.normalised, axis=1, ddof=1),
            np.nanmean(self.normalised, axis=1),
        )
        # The default model integrates the conditions' baselines out, beside the departures.
        baselines = [
            c for c in timeline.own_start if settings.paper and assay.of_genes and c in data.conditions
        ]
        progress = self.elapsed[self.sample_time] / (self.elapsed[-1] or 1)
        self.offsets = offset_design(data, baselines, assay.of_genes and settings.offsets, progress)

    @property
    def cell(self) -> np.ndarray:
        """Each observation's place in an array of (rows, times, curves)."""
        return (self.row * len(self.elapsed) + self.time) * len(self._timeline.curves) + self.curve

    @property
    def sampled(self) -> np.ndarray:
        """(times, curves): where there is a sample."""
        sampled = np.zeros((len(self.elapsed), len(self._timeline.curves)), dtype=bool)
        sampled[self.sample_time, self.sample_curve] = True
        return sampled

    @cached_property
    def first_level(self) -> np.ndarray:
        """Each row's mean at the earliest time at which the reference condition, or failing that any, has it."""
        in_other = (self.data.samples["condition"] != self._timeline.reference).to_numpy()
        lateness = np.where(
            np.isnan(self.normalised), np.inf, self.sample_time + in_other * len(self.elapsed)
        )
        return np.mean(self.normalised, axis=1, where=lateness == lateness.min(axis=1, keepdims=True))

    @cached_property
    def level(self) -> np.ndarray:
        """For each observation, the mean of its replicates, which sets its variance as in limma-voom.

        A few reads say little of their own mean, so counts are drawn towards the gene's.
        """
        _, cell = np.unique(self.cell, return_inverse=True)
        total, size = np.bincount(cell, self.value)[cell], np.bincount(cell, self.size_factor)[cell]
        if self.kind == "counts":
            return (total + _PRIOR_READS) / (size + _PRIOR_READS / self.mean[self.row])
        return total / size + self.mean[self.row] / 10

    @property
    def variance_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """`known` and `unit` by observation. A normalised value has the variance known + (noise × unit)²."""
        if self.kind == "gaussian":
            return self.sd**2, np.ones(len(self.value))
        return (self.kind == "counts") * self.level / self.size_factor, self.level

    @property
    def baseline_unit(self) -> np.ndarray:
        """By row, what `baseline_sd` is relative to."""
        return self.scale if self.kind == "gaussian" else np.maximum(self.first_level, self.mean / 10)

    @cached_property
    def change(self) -> np.ndarray:
        """(rows, curves): how far each row moves from its start on each curve, relative to the usual curve."""
        timeline, curves = self._timeline, len(self._timeline.curves)
        table = pd.DataFrame(
            {"row": self.row, "curve": self.curve, "time": self.time, "value": self.value / self.size_factor}
        )
        keys = ["row", "curve"]
        earliest = table["time"] == table.groupby(keys)["time"].transform("min")
        own_first = (
            table["value"]
            .where(earliest | bool(timeline.period))
            .groupby([table[key] for key in keys])
            .transform("mean")
        )
        has_own = timeline.has_own_start[self.curve] | bool(timeline.period)
        table["square"] = (table["value"] - np.where(has_own, own_first, self.first_level[self.row])) ** 2
        squares = table.groupby(keys)["square"].mean().unstack().reindex(columns=range(curves))
        return np.sqrt(squares.div(squares.mean(axis=1), axis=0).fillna(1).to_numpy())

    @cached_property
    def relative_change(self) -> np.ndarray:
        """A gene misses the model in proportion to what it does: little in a control, and much in a strong response."""
        return np.hypot(self.change, _LEAST_CHANGE)

    @property
    def softness(self) -> np.ndarray:
        """By row, the level below which a mean is bent away from zero. A sharper bend makes NUTS diverge."""
        return 0.1 * np.maximum(self.first_level, self.mean / 20)

    def table(self, name: str, value: np.ndarray, sd: np.ndarray) -> pd.DataFrame:
        """Numbers by observation, with their labels; `name` heads the rows'."""
        samples = self.data.samples.iloc[self.sample]
        columns = {
            name: np.array(self.rows)[self.row],
            "condition": samples["condition"].to_numpy(),
            "replicate": replicate_labels(samples["replicate"]),
            "time": self._timeline.folded(samples["time"]),
            "value": value,
            "sd": np.where(sd > 0, sd, np.nan),
        }
        return pd.DataFrame(columns).iloc[np.lexsort([self.sample, self.row])].reset_index(drop=True)

    def _check(self, values: np.ndarray) -> None:
        what = "Gene {}" if self.assay == MRNA else f"In `{self.assay.name}`, {{}}"
        cure = f"Leave it out of `{'targets' if self.assay == MRNA else self.assay.name}`."
        for name, row in zip(self.rows, values, strict=True):
            present = row[~np.isnan(row)]
            if len(present) < 2:
                raise InputError(f"{what.format(name)} has fewer than two values. {cure}")
            if np.ptp(present) <= 1e-12 * np.abs(present).max():
                raise InputError(
                    f"{what.format(name)} is constant ({present[0]:g} in every sample), so it says nothing about "
                    f"the TF. {cure}"
                )
