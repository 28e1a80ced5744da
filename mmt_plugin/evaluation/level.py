"""The level at which a difference is marked as significant. It needs no numpy, so `mmt` starts quickly."""

SIGNIFICANCE_LEVEL = 0.05
