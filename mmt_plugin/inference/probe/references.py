"""The references that a probe scores against."""

import logging

from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.hypotheses import remove_subword_marks
from mmt_plugin.evaluation.mismatch import find_mismatches, refuse
from mmt_plugin.evaluation.mismatch.pairing import find_other_text
from mmt_plugin.files import PathLike, read_lines
from mmt_plugin.inference.decoding import LoadedModel

logger = logging.getLogger(__name__)

# Stands for a reference's unknown word. fairseq's `<<unk>>` would share its letters with `<unk>` in chrF.
_UNMATCHABLE = "\ue000"


def read_references(
    model: LoadedModel,
    dataset: MultimodalDataset,
    split: str,
    path: PathLike | None,
    lowercase: bool,
    force: bool,
) -> list[str]:
    """The lines of a file, checked against the split, or else the split's own target side."""
    own = None
    if dataset.tgt is not None:
        own = [model.as_words(model.target_tokens(dataset.tgt[line])) for line in range(len(dataset))]
    if path is None:
        if own is None:
            raise InputError(f"The split `{split}` has no target side. Give its translations in --reference.")
        unknown = model.record.target_dictionary.unk_word
        if count := sum(line.count(unknown) for line in own):
            logger.info(
                f"{count:,} words of the split's target side are not in the dictionary, and match nothing. "
                "Give the text in --reference for the figures of `mmt score`."
            )
        return [line.replace(unknown, _UNMATCHABLE) for line in own]
    references = remove_subword_marks(read_lines(path, len(dataset)), "auto")
    if len(references) != len(dataset):
        raise InputError(
            f"{path} has {len(references):,} lines, but the split `{split}` has {len(dataset):,}. "
            "Give that split's translations, or another --split."
        )
    if own is not None:
        name = f"the target side of the split `{split}`"
        refuse(
            find_other_text(own, references, (name, str(path)))
            or find_mismatches(own, references, (name, str(path)), lowercase),
            force,
        )
    return references
