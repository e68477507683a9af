"""`python -m tfgp` is the `tfgp` command."""

import sys

from tfgp.cli import main

if __name__ == "__main__":
    sys.exit(main())
