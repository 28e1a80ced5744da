"""The Transformers' layers: fast passes over the weights of fairseq's own modules, and the two fusions."""
