"""Starting a model's embeddings from vector files."""

from typing import Any

import torch

from mmt_plugin.embeddings.initial import initial_vectors


@torch.no_grad()
def load_embeddings(model: Any, cfg: Any) -> None:
    """Set the rows of `<unk>` and of the words. The marks for padding, start and end stay random."""
    for side in ("encoder", "decoder"):
        if path := getattr(cfg, f"{side}_embed_path", None):
            part = getattr(model, side)
            dictionary, weight = part.dictionary, part.embed_tokens.weight
            first = dictionary.nspecial
            vectors = initial_vectors(
                path, dictionary.symbols[first:], dictionary.count[first:], weight.shape[1]
            )
            weight[dictionary.unk()] = torch.from_numpy(vectors[0])
            weight[first:] = torch.from_numpy(vectors[1:])
