"""Which words a probe hides from the model."""

import logging
from collections.abc import Sequence

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.inference.decoding import LoadedModel
from mmt_plugin.inference.probe.findings import WHOLE_SOURCE
from mmt_plugin.text.colors import COLORS
from mmt_plugin.text.languages import base_language
from mmt_plugin.text.masking import Masking

logger = logging.getLogger(__name__)

FALLBACK_MASK = "after:4"


def choose_maskings(
    model: LoadedModel, dataset: MultimodalDataset, specs: Sequence[str]
) -> dict[Masking | None, float]:
    """Each masking to probe, that of training first, with the percentage of tokens that it hides."""
    language, trained = model.record.source_language, model.record.masking
    sentences = [dataset.source_tokens(line) for line in range(len(dataset))]

    def share(masking: Masking | None) -> float:
        hidden = sum(sum(masking.hidden(tokens)) for tokens in sentences) if masking else 0
        return 100 * hidden / max(1, sum(map(len, sentences)))

    chosen = {trained: share(trained)}
    defaults = (
        [WHOLE_SOURCE] if trained else ["colors"] * (base_language(language) in COLORS) + [FALLBACK_MASK]
    )
    for spec in specs or defaults:
        masking = None if spec == WHOLE_SOURCE else Masking.parse(spec, language)
        hidden = share(masking)
        if hidden or masking is None:
            chosen.setdefault(masking, hidden)
            if not specs:
                break
        elif specs:
            logger.warning(f"--mask-source {spec} hides no word of this split, and is left out.")
    return chosen
