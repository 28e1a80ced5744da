"""The layers of the GRU models."""
