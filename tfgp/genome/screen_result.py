"""A screen's results, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfgp.genome.comparison import Comparison
from tfgp.genome.overlap import CALLED_FDR
from tfgp.genome.regulon_fit import RegulonFit
from tfgp.genome.screen_table import NOT_FITTED, NOT_TIMED
from tfgp.wording import counted, listed

_ORDER_COLUMNS = [
    *("condition", "tf", "direction", "onset", "onset_lower", "onset_upper"),
    *("place", "place_lower", "place_upper", "before_next"),
]
_UNTIMED = (
    "Their targets move more than matched genes do, but the model's curve does not clearly move that way. The "
    "targets may follow several courses."
)
_NO_CONTRAST = (
    "Each condition is compared with its start, so a change that a control shares is called too. To test a "
    "difference between two conditions, give `contrast`."
)
_PRINTED = ["tf", "score", "direction", "effect", "onset", "peak_time", "targets", "fdr", "explained_by"]


@dataclass(frozen=True, eq=False, repr=False)
class ScreenResult:
    """`table` has a row for each TF, best first; docs/genome-wide.md describes its columns.

    `targets` has a row for each expressed target of each tested TF: `tf`, `target`, `weight`, its own `effect`
    where the TF's is largest, and whether it is among the `leading` ones, to which the model is fitted.
    """

    table: pd.DataFrame
    targets: pd.DataFrame
    fits: Mapping[str, RegulonFit]
    comparison: Comparison
    seed: int

    @property
    def called(self) -> pd.DataFrame:
        """The rows of `table` at an FDR of 5%."""
        return self.table[self.table["fdr"] <= CALLED_FDR]

    @property
    def time_unit(self) -> str | None:
        return self.comparison.data.time_unit

    @property
    def logged(self) -> bool:
        """Whether effects are log2 fold changes. For Gaussian values they are shares of the level."""
        return self.comparison.data.kind != "gaussian"

    def activity(self, wide: bool = False) -> pd.DataFrame:
        """The model's curves for the TFs that were fitted, each at unit RMS as in `fit.activity()`.

        With a contrast it is the difference between the two conditions' curves. The table has tf, condition, time,
        median, lower and upper (95%); or if `wide`, the median by TF and sampling time.
        """
        bands = [fit.band for fit in self.fits.values()]
        empty = pd.DataFrame(columns=["tf", "condition", "time", "median", "lower", "upper"])
        table = pd.concat(bands, ignore_index=True) if bands else empty
        if not wide:
            return table
        sampled = table.merge(self.comparison.points)
        columns = ["condition", "time"] if len(self.comparison.conditions) > 1 else "time"
        return sampled.pivot_table("median", "tf", columns, sort=False)

    def order(self) -> pd.DataFrame:
        """In each condition, the called TFs whose onset it shows, earliest first.

        `place` has a central 95% interval, and `before_next` is the probability that the TF is ahead of the one in
        the next row. The onsets' intervals also hold a delay that all TFs share, which does not blur their order.
        """
        directions, rows = self.called.set_index("tf")["direction"], []
        for index, condition in enumerate(self.comparison.conditions):
            onsets = {tf: self.fits[tf].onset[index] for tf in directions.index if tf in self.fits}
            summaries = {tf: self.fits[tf].times[index, 0] for tf in onsets}
            tfs = sorted(
                (tf for tf in onsets if np.isfinite(summaries[tf][0])), key=lambda x: summaries[x][0]
            )
            if not tfs:
                continue
            # In a cycle, each TF's draws lie about its median within the first period.
            draws = np.array([onsets[tf] - np.median(onsets[tf]) + summaries[tf][0] for tf in tfs])
            places = draws.argsort(axis=0, kind="stable").argsort(axis=0) + 1
            lower, upper = np.quantile(places, [0.025, 0.975], axis=1, method="nearest")
            ahead = np.append(np.mean(draws[:-1] < draws[1:], axis=1), np.nan)
            rows += [
                [condition, tf, directions[tf], *summaries[tf], i + 1, lower[i], upper[i], ahead[i]]
                for i, tf in enumerate(tfs)
            ]
        return pd.DataFrame(rows, columns=_ORDER_COLUMNS)

    def check(self) -> pd.DataFrame:
        """What a reader should know before relying on the screen: `severity` ("serious" or "note") and `message`."""
        table, called, findings = self.table, self.called, []
        for note, cure in [(NOT_FITTED, "Their `note` says why."), (NOT_TIMED, _UNTIMED)]:
            if len(tfs := called["tf"][called["note"].str.startswith(note)]):
                findings.append(("serious", f"Called, but without times: {listed(tfs, 12)}. {cure}"))
        if (tested := table["score"] != 0).sum() < len(table) / 2:
            advice = (
                "Check that the network is of the data's species, and that the data are the whole matrix."
            )
            findings.append(("serious", f"Only {tested.sum()} of {len(table)} TFs could be tested. {advice}"))
        if not self.comparison.cells.duplicated().any():
            findings.append(("note", "Without replicates, technical factors cannot be told from a response."))
        if len(self.comparison.conditions) > 1 and not self.comparison.is_rhythm:
            findings.append(("note", _NO_CONTRAST))
        timeline = self.comparison.timeline
        first = timeline.times[timeline.times > timeline.start][0]
        if not timeline.period and len(tfs := called["tf"][called["onset"] < first]):
            message = (
                f"The onset is before the sample at {first:g}, so rests on the priors: {listed(tfs, 12)}."
            )
            findings.append(("note", message))
        if len(tfs := called["tf"][called["expressed"].isna()]):
            findings.append(("note", f"Called, though their own mRNA is not in the data: {listed(tfs, 12)}."))
        if len(tfs := table["tf"][table["note"].str.startswith("not expressed")]):
            findings.append(("note", f"Not tested, since they are not expressed: {listed(tfs)}."))
        return pd.DataFrame(findings, columns=["severity", "message"])

    def __repr__(self) -> str:
        table, directions = self.table, self.called["direction"]
        calls = f"{(directions == 'up').sum()} rising and {(directions == 'down').sum()} falling"
        if self.comparison.is_rhythm:
            calls = f"{len(directions)} rhythmic"
        best = table.head(10)[_PRINTED].to_string(index=False, float_format="{:.3g}".format, na_rep="")
        return (
            f"Screen of {counted(len(table), 'TF')}, seed {self.seed}: {calls} at {CALLED_FDR:.0%} FDR; "
            f"{table['explained_by'].count()} more explained by their targets; "
            f"{(table['score'] == 0).sum()} not tested (see `note`).\n{best}"
        )
