"""When the experiment starts, which curve each sample lies on, and which curves share their start."""

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.data.timecourse import replicate_labels
from tfgp.errors import InputError, unknown_name
from tfgp.models.settings import Settings
from tfgp.timescales import default_start, stimulus_time
from tfgp.wording import listed


class Timeline:
    """Attributes:
    data: the samples that count; a library that stands in several arms as their start is there once.
    start: when the ODEs start. With a `period` it is 0, and times are folded.
    times: the distinct sampling times.
    curves: a row for each draw of the GP: its condition and, if they are separate, its replicate.
    start_only: the conditions that were sampled only at the start, and so have no curve of their own.
    own_start: the conditions whose starting activity and baselines may differ from the reference's.
    """

    def __init__(self, data: TimeCourse, settings: Settings) -> None:
        self.period, self._paper = settings.period, settings.paper
        usual_start = default_start if settings.paper else stimulus_time
        given = 0.0 if self.period else settings.start
        self.start = usual_start(data.samples["time"].to_numpy()) if given is None else float(given)
        # Outside a cycle or the paper's model, arms begin as one culture unless they have a sample to say otherwise.
        infers_start = not (settings.paper or self.period)
        self._infers_start, self._given_reference = infers_start, settings.reference
        self.data = self.without_copies(data)
        samples, conditions = self.data.samples, data.conditions
        self.times = np.unique(self.folded(samples["time"]))

        times = samples.groupby("condition", sort=False)["time"]
        sampled_at_start = [c for c in conditions if times.min().get(c, np.inf) <= self.start]
        self.start_only = [c for c in sampled_at_start if infers_start and times.max()[c] <= self.start]
        if len(self.start_only) > 1:
            raise InputError(
                f"{listed(self.start_only)} were sampled only at the start, and nothing says which arms begin "
                "from which. Give each of those samples the condition of one of its arms."
            )
        usual = [*self.start_only, *sampled_at_start] if infers_start else []
        self.reference = [*usual, *conditions][0] if settings.reference is None else str(settings.reference)
        if self.reference not in conditions:
            raise unknown_name("reference condition", self.reference, conditions)
        self.start_is_sampled = bool(sampled_at_start)
        others = sampled_at_start if infers_start else conditions
        self.own_start = [c for c in others if c != self.reference and c not in self.start_only]

        keys = ["condition", "replicate"] if settings.replicates == "separate" else ["condition"]
        running = samples.loc[~samples["condition"].isin(self.start_only), keys]
        self.curves = running.drop_duplicates().reset_index(drop=True)
        if "replicate" in keys:
            self.curves["replicate"] = replicate_labels(self.curves["replicate"])
        self.has_own_start = self.curves["condition"].isin(self.own_start).to_numpy()
        if len(self.curves) and self.has_own_start.all():
            raise InputError(
                f"{self.reference} was sampled only at the start, but every other condition has a starting sample "
                "of its own. Name the one that it belongs to as `reference`, or leave it out."
            )

    @property
    def reference_curve(self) -> int:
        """The first row of `curves` that begins from the reference's state."""
        return int(self.has_own_start.argmin())

    def without_copies(self, data: TimeCourse) -> TimeCourse:
        """The data with each starting sample under only one of the conditions that list its very values."""
        early = data.samples[data.samples["time"] <= self.start]
        if early.empty or not self._infers_start:
            return data
        early = early.iloc[np.argsort(early["condition"] != self._given_reference, kind="stable")]
        content = pd.util.hash_pandas_object(data.matrix[early.index].T, index=False)
        first = early.groupby([content, early["time"]])["condition"].transform("first")
        return data.select(exclude=early.index[first != early["condition"]])

    def folded(self, times: np.ndarray) -> np.ndarray:
        times = np.asarray(times, dtype=float)
        # Rounding keeps 0.1 and 24.1 together.
        return (times / self.period % 1).round(12) % 1 * self.period if self.period else times

    def since_start(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(self.folded(times) - self.start, 0.0)

    def curve_of(self, samples: pd.DataFrame) -> np.ndarray:
        """The row of `curves` for each sample, or -1. One from a shared start lies on a curve that begins there."""
        keys = list(self.curves.columns)
        labels = pd.MultiIndex.from_frame(samples[keys].astype(str))
        found = pd.MultiIndex.from_frame(self.curves.astype(str)).get_indexer(labels)
        shared = samples["condition"].isin(self.start_only) & (samples["time"] <= self.start)
        return np.where(shared, self.reference_curve if len(self.curves) else -1, found)

    def assumptions(self) -> list[str]:
        """What was taken to hold of the start, in sentences."""
        unit = f" {self.data.time_unit}" if self.data.time_unit else ""
        if self.period:
            return [
                f"The activity repeats every {self.period:g}{unit}, and the targets have settled into that cycle."
            ]
        said = []
        if not self.start_is_sampled:
            said.append(
                f"No sample is from the start, which is taken to be at {self.start:g}{unit}; the level there is "
                "inferred. If the stimulus came at another time, give it as `start`."
            )
        sharing = [c for c in self.curves["condition"].unique() if c not in [self.reference, *self.own_start]]
        if sharing:
            said.append(f"{listed(sharing)} and {self.reference} are taken to start from one state.")
        if self.own_start and not self._paper:
            said.append(f"{listed(self.own_start)} may start from another state than {self.reference}.")
        return said
