"""The study file: its keys, and the cells that it names."""
