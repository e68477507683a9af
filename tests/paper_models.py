"""The model classes with `paper=True`, for the tests of the paper's equations."""

from functools import partial

import tfgp

Linear = partial(tfgp.Linear, paper=True)
MichaelisMenten = partial(tfgp.MichaelisMenten, paper=True)
Repression = partial(tfgp.Repression, paper=True)
Cascade = partial(tfgp.Cascade, paper=True)
Nonlinear = partial(tfgp.Nonlinear, paper=True)
