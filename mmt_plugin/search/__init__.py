"""Greedy and beam search, with a length limit for each sentence."""
