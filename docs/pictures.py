"""Runs the tutorial's code, and keeps the pictures that it saves: `make tutorial`."""

import re
import textwrap
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(page: Path) -> list[str]:
    """A page's Python, padded with blank lines so that a traceback gives the line of the page."""
    text = page.read_text(encoding="utf-8")
    return ["\n" * text.count("\n", 0, m.start(1)) + textwrap.dedent(m[1]) for m in BLOCK.finditer(text)]


def main() -> None:
    matplotlib.use("Agg")
    matplotlib.rcParams["savefig.dpi"] = 85
    page, namespace = DOCS / "tutorial.md", {"__name__": "__main__"}
    with TemporaryDirectory() as folder, chdir(folder):
        for block in blocks(page):
            exec(compile(block, str(page), "exec"), namespace)
        for picture in Path(folder).glob("*.png"):
            Image.open(picture).convert("RGB").quantize(128).save(
                DOCS / "tutorial" / picture.name, optimize=True
            )


if __name__ == "__main__":
    main()
