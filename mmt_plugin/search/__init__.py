"""Our beam search and fairseq's, with a length limit for each sentence."""
