"""Learning a subword model from training text."""

import io
import math
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stderr

from sentencepiece import SentencePieceTrainer
from subword_nmt.learn_bpe import learn_bpe

from mmt_plugin.errors import InputError
from mmt_plugin.text.subwords import STARTS, SubwordModel

SPECIAL_SYMBOLS, BYTES = 4, 256
# Gives Multi30k, with its 3.9 million characters, the 10,000 of published systems.
PIECES_PER_ROOT_OF_CHARACTERS = 5
FEWEST_PIECES, MOST_PIECES = 1000, 32_000
MAX_SENTENCE_BYTES = 16_000  # SentencePiece ends the process at a word of 65,536 characters


def learn_sentencepiece(lines: Sequence[str], size: int | None = None) -> SubwordModel:
    """A BPE model of `size` pieces, or of fewer if the text has no more, that changes no character.

    The default size grows with the root of the text's length, as a corpus's vocabulary does (Heaps' law).
    """
    alphabet = len(set("".join(lines)) - {" "} | {STARTS})
    if size is None:
        wanted = PIECES_PER_ROOT_OF_CHARACTERS * math.sqrt(sum(map(len, lines)))
        size = int(round(max(min(wanted, MOST_PIECES), FEWEST_PIECES, 2 * alphabet + FEWEST_PIECES // 2), -3))
    if size < (least := SPECIAL_SYMBOLS + alphabet):
        raise InputError(f"--subwords is {size}, but the training text's characters alone need {least}.")
    model = io.BytesIO()
    try:
        SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=size >= max(FEWEST_PIECES, least + BYTES),  # they would crowd a smaller model
            normalization_rule_name="identity",
            max_sentence_length=MAX_SENTENCE_BYTES,
            bos_id=0,
            pad_id=1,
            eos_id=2,
            unk_id=3,  # fairseq's
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(
            f"SentencePiece can't learn from the training text ({error}). Try --words."
        ) from None
    return SubwordModel("sentencepiece", model.getvalue())


def learn_merges(lines: Sequence[str], merges: int) -> SubwordModel:
    """The codes that `subword-nmt learn-bpe -s MERGES` writes."""
    counts = Counter(word for line in lines for word in line.split())
    codes = io.StringIO()
    if any(len(word) > 1 for word in counts):
        # It draws its progress bar whether or not there is a terminal.
        with redirect_stderr(sys.stderr if sys.stderr.isatty() else io.StringIO()):
            learn_bpe((f"{word} {count}" for word, count in counts.items()), codes, merges, is_dict=True)
    if codes.getvalue().count("\n") < 2:
        raise InputError("No two characters stand together twice in the training text. Leave --bpe out.")
    return SubwordModel("subword_nmt", codes.getvalue().encode())
