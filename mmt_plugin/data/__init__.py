"""Splits of a data folder, the data set, and a batch's pictures."""
