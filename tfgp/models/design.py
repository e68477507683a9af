"""The index: which gene, time and latent curve each observation belongs to, and the scales of the data."""

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.data.timecourse import replicate_labels
from tfgp.errors import InputError, unknown_name
from tfgp.models.links import find_links
from tfgp.models.offsets import offset_design
from tfgp.models.settings import Motif, Settings
from tfgp.timescales import default_start

MOST_OBSERVATIONS = 100_000
MOST_TIMES = 500


class Design:
    """The data as the equations see them.

    Attributes:
        genes: the targets, and last the TF itself in a cascade. `data` holds these alone.
        times: the distinct sampling times. `elapsed` is the distinct times since `start`, none negative.
        curves: a row for each draw of the GP: condition, replicate (if separate), pinned.
        observations: gene, sample, time (into `elapsed`), curve, value and sd; sorted by curve.
        normalised: genes × samples, divided by the size factors. `scale` is each gene's SD in it.
    """

    def __init__(self, data: TimeCourse, settings: Settings, motif: Motif) -> None:
        self.links = find_links(data, settings, motif.cascade)
        self.tfs, self.targets = self.links.tfs, self.links.targets
        self.genes = self.targets + (self.tfs if motif.cascade else [])
        data = data.select(genes=self.genes)
        self.data = data.select(exclude=data.samples.index[data.matrix.isna().all().to_numpy()])
        samples = self.data.samples
        self.link_gene = pd.Index(self.targets).get_indexer(self.links.table["target"])
        self.link_tf = pd.Index(self.tfs).get_indexer(self.links.table["source"])
        self.link_sign = np.sign(self.links.table["weight"].to_numpy(float))

        self.times = np.unique(samples["time"])
        self.start = default_start(self.times) if settings.start is None else float(settings.start)
        self.elapsed, self.sample_time = np.unique(self.since_start(samples["time"]), return_inverse=True)
        self.span = float(self.elapsed[-1])

        self.reference = self.data.conditions[0] if settings.reference is None else str(settings.reference)
        if self.reference not in self.data.conditions:
            raise unknown_name("reference condition", self.reference, self.data.conditions)
        keys = ["condition", "replicate"] if settings.replicates == "separate" else ["condition"]
        self.sample_curve = samples.groupby(keys, sort=False).ngroup().to_numpy()
        self.curves = samples[keys].drop_duplicates().reset_index(drop=True)
        if "replicate" in keys:
            self.curves["replicate"] = replicate_labels(self.curves["replicate"])
        self.pinned = (self.curves["condition"] == self.reference).to_numpy() & (
            settings.latent_start is not None
        )
        self.sampled = np.zeros((len(self.elapsed), len(self.curves)), dtype=bool)
        self.sampled[self.sample_time, self.sample_curve] = True

        values = self.data.matrix.to_numpy()
        gene, sample = np.nonzero(~np.isnan(values))
        order = np.argsort(self.sample_curve[sample], kind="stable")
        self.gene, self.sample = gene[order], sample[order]
        self.value = values[self.gene, self.sample]
        self.time, self.curve = self.sample_time[self.sample], self.sample_curve[self.sample]
        known_sd = np.zeros_like(values) if self.data.sd is None else np.nan_to_num(self.data.sd.to_numpy())
        self.sd = known_sd[self.gene, self.sample]
        self.normalised = values / samples["size_factor"].to_numpy()
        self._check_enough(values)
        self.scale = np.nanstd(self.normalised, axis=1, ddof=1)
        progress = self.elapsed[self.sample_time] / self.span if self.links.doubtful else None
        self.offsets = offset_design(self.data, self.reference, settings.offsets, progress)

    def since_start(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(np.asarray(times, dtype=float) - self.start, 0.0)

    @property
    def link_labels(self) -> list[str]:
        table = self.links.table
        return self.targets if len(self.tfs) == 1 else (table["source"] + ":" + table["target"]).tolist()

    @property
    def first_level(self) -> np.ndarray:
        """Each gene's mean at the earliest time at which the reference condition, or failing that any, has it."""
        in_other = (self.data.samples["condition"] != self.reference).to_numpy()
        lateness = np.where(
            np.isnan(self.normalised), np.inf, self.sample_time + in_other * len(self.elapsed)
        )
        return np.mean(self.normalised, axis=1, where=lateness == lateness.min(axis=1, keepdims=True))

    def _check_enough(self, values: np.ndarray) -> None:
        if len(self.elapsed) < 3:
            raise InputError(
                f"Too few times: the data have {len(self.elapsed)} from the start ({self.start:g}) on, and a "
                "time course needs at least 3. Add time points, or choose an earlier `start`."
            )
        for count, limit, what in [
            (len(self.elapsed), MOST_TIMES, "distinct times"),
            (len(self.value), MOST_OBSERVATIONS, "observations"),
        ]:
            if count > limit:
                raise InputError(
                    f"The model would have {count:,} {what} and the limit is {limit:,}. "
                    "Fit fewer targets, conditions or times; see `data.select`."
                )
        for name, row in zip(self.genes, values, strict=True):
            present = row[~np.isnan(row)]
            if len(present) < 2:
                raise InputError(f"Gene {name} has fewer than two values. Leave it out of `targets`.")
            if np.ptp(present) <= 1e-12 * np.abs(present).max():
                raise InputError(
                    f"Gene {name} is constant ({present[0]:g} in every sample), so it says nothing about "
                    "the TF. Leave it out of `targets`."
                )
