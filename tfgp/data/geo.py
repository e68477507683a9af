"""The sample sheet that stands above the table of a GEO series matrix, in lines that start with !Sample_."""

import re

import pandas as pd

from tfgp.data.columns import roles_among

_TIME = r"(?i)(?<![a-z\d.])(?:t\s*=?\s*)?(\d+(?:\.\d+)?[ _]?(?:min(?:ute)?s?|h(?:ou)?rs?|h|days?|d))(?![a-z])"
_REPLICATE = r"(?i)(?<![a-z])(?:biol(?:ogical)?[ _.]*)?(?:replicate|rep|r)[ _.-]?(\d+)"


def geo_sheet(lines: list[list[str]]) -> pd.DataFrame | None:
    """The samples' characteristics, with the times and replicates of their titles where those lack them."""
    fields = {name: cells for name, *cells in lines}
    if "!Sample_geo_accession" not in fields:
        return None
    sheet = pd.DataFrame({"sample": list(filter(None, fields["!Sample_geo_accession"]))})
    for name, *cells in lines:
        for row, cell in enumerate(cells):
            # GEO does not keep one characteristic to one line, so each cell has its own key.
            if name.startswith("!Sample_characteristics") and (pair := re.fullmatch(r"(.+?):\s*(.*)", cell)):
                sheet.loc[row, pair[1]] = pair[2]
    titles = pd.Series(fields.get("!Sample_title", []), dtype=str).reindex(sheet.index, fill_value="")
    rest = titles
    for role, pattern in (("time", _TIME), ("replicate", _REPLICATE)):
        found = titles.str.extract(pattern, expand=False)
        if role not in roles_among(sheet.columns) and found.notna().all():
            sheet[role] = found
        rest = rest.str.replace(re.compile(pattern), " ", regex=True)
    # What else a title says may be all that tells two conditions apart.
    return sheet.assign(title=rest.str.findall(r"[^\s,;_]+").str.join(" "), full_title=titles)
