"""The arguments `nascent` and `measured`, as time courses that agree with the mRNA data."""

from typing import Any

import pandas as pd

from tfgp.data import TimeCourse, read, read_measured
from tfgp.data.timecourse import ONLY_CONDITION, sample_names
from tfgp.errors import InputError, known_names
from tfgp.models.timeline import Timeline
from tfgp.wording import listed


def nascent_course(given: Any, data: TimeCourse, targets: list[str], timeline: Timeline) -> TimeCourse:
    """Its rows for the targets. Other genes of `data` are passed over, as they are in `data` itself."""
    nascent = read(given)
    if nascent.time_unit and data.time_unit and nascent.time_unit != data.time_unit:
        raise InputError(
            f"The times of `nascent` are in {nascent.time_unit} and the data's in {data.time_unit}. "
            f"Read it with time_unit={data.time_unit!r}."
        )
    if unknown := [gene for gene in nascent.genes if gene not in data.matrix.index]:
        raise InputError(
            f"`nascent` has {listed(unknown)}, which the data lack. Use the same gene names in both, or leave "
            "those out with nascent.select(genes=...)."
        )
    varies = nascent.matrix.std(axis=1) > 0
    if not (genes := [gene for gene in targets if varies.get(gene, False)]):
        raise InputError(f"`nascent` has no values that vary for any target ({listed(targets)}).")
    return timeline.without_copies(nascent.select(genes=genes))


def measured_course(given: Any, data: TimeCourse, tfs: list[str], timeline: Timeline) -> TimeCourse:
    """A row for each TF that was measured."""
    if isinstance(given, TimeCourse):
        return given.select(genes=known_names("TF in `measured`:", given.genes, tfs))
    table, arms = read_measured(given, data.time_unit), timeline.curves["condition"].unique().tolist()
    table = _labelled(with_tfs(table, tfs, "measured"), "condition", arms, "measured")
    if "replicate" not in table and "replicate" in timeline.curves:
        raise InputError("With a curve for each replicate, `measured` needs a column `replicate`.")
    if "replicate" not in table:
        table["replicate"] = table.groupby(["tf", "condition", "time"]).cumcount() + 1
    table["replicate"], keys = table["replicate"].astype(str), ["condition", "replicate", "time"]
    wide = table.pivot(index="tf", columns=keys).sort_index(axis=1)
    samples = wide["value"].columns.to_frame()
    samples = samples.set_axis(sample_names(samples)).assign(size_factor=1.0)

    def matrix(name: str) -> pd.DataFrame:
        return pd.DataFrame(wide[name].to_numpy(float), wide.index.rename(None), samples.index)

    return TimeCourse(
        matrix("value"), samples, "gaussian", matrix("sd") if "sd" in table else None, data.time_unit
    )


def with_tfs(table: pd.DataFrame, tfs: list[str], argument: str) -> pd.DataFrame:
    """The table with a column `tf` that names the model's TFs."""
    table = _labelled(table, "tf", tfs, argument)
    if tfs == ["TF"] and table["tf"].nunique() == 1:  # the model's TF has no name of its own
        return table.assign(tf="TF")
    known_names(f"TF in `{argument}`:", table["tf"].unique(), tfs)
    return table


def _labelled(table: pd.DataFrame, column: str, labels: list[str], argument: str) -> pd.DataFrame:
    if column in table and (table[column] != ONLY_CONDITION).any():
        return table
    if len(labels) > 1:
        raise InputError(f"`{argument}` needs a column `{column}`, to tell {listed(labels)} apart.")
    return table.assign(**{column: labels[0]})
