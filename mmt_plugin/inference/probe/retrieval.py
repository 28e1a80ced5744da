"""Finding a sentence's picture among all of a split's, for models with a space of sentences and pictures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import Indices, StoredPictures
from mmt_plugin.inference.decoding import LoadedModel, batches

RECALL_AT = (1, 5, 10)
SENTENCES_AT_ONCE, CANDIDATES_AT_ONCE = 32, 1024


@dataclass(frozen=True)
class Retrieval:
    """`recall[k]` is the percentage of `sentences` whose picture is among the best k of all `pictures`."""

    sentences: int
    pictures: int
    recall: dict[int, float]
    median_rank: float

    @property
    def chance(self) -> dict[int, float]:
        """The recall of guessing."""
        return {k: 100 * min(1, k / self.pictures) for k in self.recall}

    def as_dict(self) -> dict[str, Any]:
        return {
            "sentences": self.sentences,
            "pictures": self.pictures,
            "recall": {str(k): value for k, value in self.recall.items()},
            "chance": {str(k): value for k, value in self.chance.items()},
            "median_rank": self.median_rank,
        }


@torch.no_grad()
def retrieve(
    model: LoadedModel, dataset: MultimodalDataset, stored: StoredPictures, pictures: Indices
) -> Retrieval:
    """Rank every picture for each line that has one. pictures: each line's, numbered as in `stored`, or -1.

    A tie counts against the model, or one that scores all pictures alike would be perfect.
    """
    candidates = np.unique(pictures[pictures >= 0])
    blocks = stored.read(stored.kinds[0], candidates).to(model.device).split(CANDIDATES_AT_ONCE)
    ranks = []
    for lines in batches(dataset, SENTENCES_AT_ONCE):
        batch = model.collate(dataset, lines)
        tokens, own = batch["net_input"]["src_tokens"], pictures[batch["id"].cpu().numpy()]
        scores = torch.cat([model.network.picture_scores(tokens, block) for block in blocks], 1).cpu().numpy()
        own_scores = scores[np.arange(len(own)), np.searchsorted(candidates, own)]
        ranks.append((len(candidates) - (scores < own_scores[:, None]).sum(1))[own >= 0])
    rank = np.concatenate(ranks)
    recall = {k: float(100 * np.mean(rank <= k)) for k in RECALL_AT}
    return Retrieval(len(rank), len(candidates), recall, float(np.median(rank)))
