"""What a screen compares: each condition with its start, a cycle with its mean, or one condition with another."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.errors import InputError, unknown_name
from tfgp.models.settings import Settings
from tfgp.models.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Comparison:
    timeline: Timeline
    settings: Settings  # of the model that each regulon is fitted with
    contrast: tuple[str, str] | None

    @classmethod
    def checked(cls, data: TimeCourse, contrast: Any, **given: Any) -> Self:
        settings = Settings.checked(given)
        timeline = Timeline(data, settings)
        if contrast is not None:
            contrast = _checked_contrast(contrast, timeline, data.conditions)
            data = _samples_of(contrast, timeline)
            if settings.reference not in data.conditions:
                settings = replace(settings, reference=None)
            settings = settings if settings.period else replace(settings, start=timeline.start)
            timeline = Timeline(data, settings)
        if (times := len(np.unique(timeline.since_start(timeline.times)))) < 3:
            raise InputError(f"Too few times: the data have {times}, and a time course needs at least 3.")
        return cls(timeline, settings, contrast)

    @property
    def data(self) -> TimeCourse:
        return self.timeline.data

    @property
    def conditions(self) -> list[str]:
        """The label of each curve that is shown."""
        return [" - ".join(self.contrast)] if self.contrast else self.timeline.curves["condition"].tolist()

    @property
    def is_rhythm(self) -> bool:
        """A rhythm has no direction, whereas a difference between two rhythms has."""
        return bool(self.timeline.period) and not self.contrast

    @property
    def cells(self) -> pd.DataFrame:
        """Each sample's condition and time, as the model has them."""
        samples, timeline = self.data.samples, self.timeline
        return samples[["condition"]].assign(
            time=np.maximum(timeline.folded(samples["time"]), timeline.start)
        )

    @property
    def points(self) -> pd.DataFrame:
        """The condition and time of each difference that is tested."""
        counts = self.cells.value_counts().sort_index().to_frame().astype(float)
        return self.changes(counts).index.to_frame(index=False)

    def changes(self, means: pd.DataFrame) -> pd.DataFrame:
        """From rows of (condition, time), as in `cells`, to the differences that are tested, indexed likewise."""
        if self.contrast:
            courses = [self._course(means, name) for name in self.contrast]
            times = courses[0].index.union(courses[1].index)
            first, second = (own.reindex(times).interpolate("index", limit_area="inside") for own in courses)
            changes = [(first - second).dropna()]
            if changes[0].index.to_numpy().max(initial=-np.inf) <= self.timeline.start:
                raise InputError(
                    f"{' and '.join(self.contrast)} have no stretch of time in common, so they cannot be "
                    "compared. Leave `contrast` out to compare each with its start."
                )
        else:
            courses = [self._course(means, name) for name in self.conditions]
            changes = [own - (own.mean() if self.is_rhythm else own.iloc[0]) for own in courses]
        return pd.concat(changes, keys=self.conditions, names=["condition", "time"])

    def _course(self, means: pd.DataFrame, condition: str) -> pd.DataFrame:
        """A condition's rows by time, beginning with the shared start if it has no sample of its own there."""
        timeline, own = self.timeline, means.loc[condition]
        shared = timeline.reference, timeline.start
        if timeline.period or timeline.start in own.index or shared not in means.index:
            return own
        return pd.concat([means.loc[[shared]].droplevel("condition"), own])


def _checked_contrast(contrast: Any, timeline: Timeline, conditions: list[str]) -> tuple[str, str]:
    if not isinstance(contrast, tuple | list) or len(contrast) != 2 or str(contrast[0]) == str(contrast[1]):
        raise InputError(
            f"`contrast` must be two different conditions, the treated one and its control, not {contrast!r}."
        )
    treated, control = map(str, contrast)
    for name in (treated, control):
        if name not in conditions:
            raise unknown_name("condition", name, conditions)
        if name not in set(timeline.curves["condition"]):
            raise InputError(
                f"{name} was sampled only at the start. Leave `contrast` out to compare each condition with that."
            )
    return treated, control


def _samples_of(contrast: tuple[str, str], timeline: Timeline) -> TimeCourse:
    """Those of the two conditions, and the starting samples of another if either begins from them."""
    samples = timeline.data.samples
    kept = samples["condition"].isin(contrast)
    if not timeline.period and set(contrast) - set(timeline.own_start):
        kept |= (samples["condition"] == timeline.reference) & (samples["time"] <= timeline.start)
    return timeline.data.select(exclude=samples.index[~kept])
