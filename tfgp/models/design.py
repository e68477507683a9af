"""The experiment as the model sees it: who regulates whom, the timeline, and the layers of observations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tfgp.data import TimeCourse
from tfgp.errors import InputError
from tfgp.models.evidence import measured_course, nascent_course
from tfgp.models.layer import MEASURED, MRNA, NASCENT, Assay, Layer
from tfgp.models.links import find_links
from tfgp.models.motif import Motif
from tfgp.models.settings import Settings
from tfgp.models.timeline import Timeline

MOST_OBSERVATIONS = 100_000
MOST_TIMES = 500
MOST_CURVES = 200


class Design:
    """Attributes:
    genes: the targets, and last any gene whose mRNA is the GP. `data` holds these alone.
    link_gene, link_tf, link_sign: for each link from a TF to a target.
    layers: the mRNA first, which is also `mrna`.
    span: the time from the start to the last observation, or the period.
    """

    def __init__(self, data: TimeCourse, settings: Settings, motif: Motif) -> None:
        self.links = find_links(data, settings, motif)
        self.tfs, self.targets = self.links.tfs, self.links.targets
        self.link_gene = pd.Index(self.targets).get_indexer(self.links.table["target"])
        self.link_tf = pd.Index(self.tfs).get_indexer(self.links.table["source"])
        self.link_sign = np.sign(self.links.table["weight"].to_numpy(float))
        whole, data = data, data.select(genes=self.targets + motif.latent_genes(self.tfs))
        self.data = data.select(exclude=data.samples.index[data.matrix.isna().all().to_numpy()])
        self.genes = self.data.genes
        self.timeline = timeline = Timeline(self.data, settings)
        self.times, self.start, self.curves = timeline.times, timeline.start, timeline.curves
        self._check_size()
        self.layers = [Layer(*table, timeline, settings) for table in self._tables(whole, settings)]
        self.mrna = self.layers[0]
        self.span = timeline.period or float(max(layer.elapsed[-1] for layer in self.layers))

    def _tables(self, whole: TimeCourse, settings: Settings) -> Iterator[tuple[Assay, TimeCourse]]:
        yield MRNA, self.timeline.data
        if settings.nascent is not None:
            yield NASCENT, nascent_course(settings.nascent, whole, self.targets, self.timeline)
        if settings.measured is not None:
            yield MEASURED, measured_course(settings.measured, self.data, self.tfs, self.timeline)

    @property
    def link_labels(self) -> list[str]:
        table = self.links.table
        return self.targets if len(self.tfs) == 1 else (table["source"] + ":" + table["target"]).tolist()

    @property
    def curve_labels(self) -> dict[str, list]:
        """The dimension that tells curves apart, with its labels."""
        curves = self.curves
        if "replicate" not in curves:
            return {"condition": curves["condition"].tolist()}
        if curves["condition"].nunique() == 1:
            return {"replicate": curves["replicate"].tolist()}
        return {"curve": (curves["condition"] + " " + curves["replicate"].astype(str)).tolist()}

    def _check_size(self) -> None:
        times = len(np.unique(self.timeline.since_start(self.times)))
        if times < 3:
            raise InputError(
                f"Too few times: the data have {times} from the start ({self.start:g}) on, and a "
                "time course needs at least 3. Add time points, or choose an earlier `start`."
            )
        for count, limit, what in [
            (times, MOST_TIMES, "distinct times"),
            (int(self.data.matrix.count().sum()), MOST_OBSERVATIONS, "observations"),
            (len(self.curves), MOST_CURVES, "latent curves"),
            (
                self.data.samples.groupby(["condition", "replicate"]).ngroups,
                5 * MOST_CURVES,
                "replicate series",
            ),
        ]:
            if count > limit:
                raise InputError(
                    f"The model would have {count:,} {what} and the limit is {limit:,}. "
                    "Fit fewer targets, conditions, replicates or times; see `data.select`."
                )
