"""Logarithms, and what a header says about them."""

import re
from dataclasses import dataclass

import numpy as np

from tfgp.data.columns import words

_LOG_WORD = re.compile(
    r"r?log(\d.*|e|fc|[tc]pm|[rf]pkm|counts?|fold.*|expr.*|ratio|norm.*|value)?|ln|lfc|l2fc|lcpm"
    r"|logged|logarithm\w*|vs[td]|rld|(gc)?rma|voom|(d|δ|delta)*c[tq]"
)


@dataclass(frozen=True)
class Log:
    """log(x + pseudocount) in some base. The pseudocount is None if it is not known."""

    base: float
    pseudocount: float | None = None

    def __str__(self) -> str:
        name = "ln" if self.base == np.e else f"log{self.base:g}"
        return f"{name}(x + {self.pseudocount:g})" if self.pseudocount else name


LOGS = {"log2": Log(2), "log10": Log(10), "ln": Log(np.e), "log1p": Log(np.e, 1)}


def is_logged(text: str) -> bool:
    """Whether a header or a title names logarithms, such as qPCR's cycle numbers, and not 2^-ddCt or log phase."""
    text = re.sub(r"(?i)2\s*(\^|\*\*).*|(mid|non|un|not)[\W_]?log|log[\W_]?(phase|spac)", " ", text)
    return any(map(_LOG_WORD.fullmatch, words(text)))


def log_in_header(header: str) -> Log | None:
    """The logarithm of a header such as `log2FC` or `log10(TPM + 1)`. A bare `log` does not give the base."""
    name = re.search(r"log[ _]?(2|10|1p)|(?<![a-z])ln(?![a-z])", header.lower())
    if name is None:
        return None
    log = LOGS[f"log{name[1]}" if name[1] else "ln"]
    added = re.search(r"\+\s*(\d*\.?\d+)", header)
    return Log(log.base, float(added[1])) if added else log
