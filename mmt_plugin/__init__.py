"""Multimodal machine translation with debiased word vectors, as a fairseq plugin.

This module stays light: fairseq's `--user-dir` imports `tasks/` and `models/` by itself.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmt_plugin.checkpoint.paths import Checkpoints
    from mmt_plugin.inference.translator import Translator

__version__ = "0.2.0"


def load(checkpoint: "Checkpoints", **settings: Any) -> "Translator":
    """A translator for a checkpoint from `fairseq-train` or `mmt export`, or for an ensemble's list.

    `Translator` has the settings.

    >>> load("model.pt").translate("A dog runs.", image="dog.jpg")  # doctest: +SKIP
    'ein hund rennt.'
    """
    from mmt_plugin.checkpoint.paths import checkpoint_paths

    paths = checkpoint_paths(checkpoint)  # before torch is imported, which takes seconds
    from mmt_plugin.inference.translator import Translator

    return Translator(paths, **settings)
