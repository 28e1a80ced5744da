"""Taking the paths of the machine that trained a model out of what its checkpoint records."""

import logging
import re
from dataclasses import asdict, replace

from mmt_plugin.checkpoint.record import Record
from mmt_plugin.features.origin import Origin
from mmt_plugin.text.subwords import sentencepiece_without_paths

logger = logging.getLogger(__name__)

# Neither a hub's `owner/name` nor an address is one.
_PATH = re.compile(
    r"""(^|[\s='"(]) (~\w*|\.{0,2}) / [\w.]                                   # /a, ~/a, ../a
      | [\w:] \\ \w                                                          # C:\a
      | (^|\s) (?!https?:) \S+ / \S+ (/|\.(pt|pth|bin|safetensors|ckpt|tar)\b)  # a/b/c, a/b.pt
    """,
    re.VERBOSE,
)


def record_without_paths(record: Record) -> Record:
    """A copy that translates alike."""
    record = replace(record)
    if record.masking and record.masking.spec.startswith("words:"):
        record.masking = replace(record.masking, spec="words")  # the words themselves are recorded
    if record.features:
        stated = asdict(record.features.origin)
        if local := [name for name, value in stated.items() if value and _PATH.search(value)]:
            logger.warning(f"The features' {' and '.join(local)} are recorded by a path, which is left out.")
            record.features = replace(record.features, origin=Origin(**stated | dict.fromkeys(local)))
    if (
        record.preprocessing
        and (subwords := record.preprocessing.subwords)
        and subwords.kind == "sentencepiece"
    ):
        subwords = replace(subwords, content=sentencepiece_without_paths(subwords.content))
        record.preprocessing = replace(record.preprocessing, subwords=subwords)
    return record
