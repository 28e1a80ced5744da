"""From a corpus to a table of word vectors, by any of the three methods."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmt_plugin.embeddings.pretrain.corpus import AS_IT_IS, Corpus, prepare_corpus
from mmt_plugin.embeddings.pretrain.settings import Settings
from mmt_plugin.embeddings.writing import dump_vectors, vector_output
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike, atomic_path, creating, filling, open_raw
from mmt_plugin.overwriting import guard_inputs, reserve_outputs
from mmt_plugin.scratch import scratch_folder
from mmt_plugin.text.languages import base_language

logger = logging.getLogger(__name__)

MAX_SOUND_VALUE = 1e4  # trained values stay under 100


@dataclass(frozen=True)
class TrainingSummary:
    """What was trained on, and what came of it."""

    words: int
    tokens: int  # in the corpus
    covered_tokens: int  # those that are one of the words


@guard_inputs()
def train_vectors(
    corpus: PathLike | Sequence[PathLike],
    output: PathLike,
    settings: Settings,
    language: str | None = None,
    save_model: PathLike | None = None,
    temp_dir: PathLike | None = None,
) -> TrainingSummary:
    """Train word vectors, and write them as word2vec text with the most frequent word first.

    corpus: one file or several; text or Wikipedia dumps, plain or compressed.
    language: lower-case and tokenise as Multi30k is; without it, text must be tokenised already.
        `none` splits any text at white space.
    save_model: for fastText, where to keep its `.bin` model, which has vectors for unseen words.
    temp_dir: where the tokenised corpus and GloVe's counts lie meanwhile; by default beside `output`.

    With several threads, tokenising starts processes: call this under `if __name__ == "__main__":`.
    """
    paths = [corpus] if isinstance(corpus, str | os.PathLike) else list(corpus)
    if language not in (None, AS_IT_IS) and not re.fullmatch(r"[a-z]{2,3}", base_language(str(language))):
        raise InputError(f"--language is {language!r}. Give a language's code, such as en, de or fr.")
    if save_model is not None and settings.method != "fasttext":
        raise InputError(
            f"--save-model keeps fastText's n-grams, and {settings.method} has none. Leave it out."
        )
    for path in paths:
        if os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path):  # a pipe opens only once
            open_raw(path).close()
    reserve_outputs(output, save_model)
    with ExitStack() as outputs:
        # Both are opened first, so that a bad place is refused before hours of training.
        model_path = None if save_model is None else outputs.enter_context(atomic_path(save_model))
        stream = outputs.enter_context(vector_output(output))
        with _scratch_folder(output, temp_dir) as folder:
            text = prepare_corpus(paths, folder / "tokens", language, settings.min_count, settings.threads)
            _check_has_contexts(text, paths)
            logger.info(f"Read {text.tokens:,} tokens; {len(text.counts):,} words get a vector.")
            vectors = _sound_vectors(text, settings, folder, model_path)
        dump_vectors(stream, list(text.counts), vectors)
    return TrainingSummary(len(text.counts), text.tokens, sum(text.counts.values()))


@contextmanager
def _scratch_folder(output: PathLike, temp_dir: PathLike | None) -> Iterator[Path]:
    if temp_dir is None:
        # The system's folder is often small, or held in memory.
        is_device = os.path.exists(output) and not os.path.isfile(output)
        temp_dir = tempfile.gettempdir() if is_device else Path(os.path.realpath(output)).parent
    name = f"Temporary files in {temp_dir}"
    with ExitStack() as stack, filling(name, "Free some space, or name a larger disk with --temp-dir."):
        with creating(name):
            folder = stack.enter_context(scratch_folder(temp_dir))
        yield folder


def _check_has_contexts(corpus: Corpus, paths: Sequence[PathLike]) -> None:
    if not any(sum(word in corpus.counts for word in sentence) > 1 for sentence in corpus.sentences()):
        raise InputError(
            f"{', '.join(map(str, paths))}: no line holds two words that reach --min-count, so there is "
            "nothing to learn from. Give running text, with a sentence or a paragraph on each line."
        )


def _sound_vectors(
    corpus: Corpus, settings: Settings, folder: Path, model_path: Path | None
) -> NDArray[np.float32]:
    diverged = InputError(
        f"{settings.method} diverged: its vectors are not finite, or huge. "
        f"Train again with a --learning-rate below {settings.learning_rate:g}."
    )
    try:
        vectors = _train(corpus, settings, folder, model_path)
    except FloatingPointError:
        raise diverged from None
    except MemoryError:
        lower = " or ".join(f"--{name}" for name in ("dim", "memory", "buckets") if settings.uses(name))
        raise InputError(
            f"{settings.method} ran out of memory with {len(corpus.counts):,} words of {settings.dim} "
            f"dimensions. Raise --min-count, or lower {lower}."
        ) from None
    if not (vectors.min() > -MAX_SOUND_VALUE and vectors.max() < MAX_SOUND_VALUE):  # NaN fails both
        raise diverged
    return vectors


def _train(corpus: Corpus, settings: Settings, folder: Path, model_path: Path | None) -> NDArray[np.float32]:
    # Each library takes a second or more to import.
    if settings.method == "word2vec":
        from mmt_plugin.embeddings.pretrain.word2vec import train_word2vec

        return train_word2vec(corpus, settings)
    if settings.method == "glove":
        from mmt_plugin.embeddings.pretrain.glove import train_glove

        return train_glove(corpus, settings, folder)
    from mmt_plugin.embeddings.pretrain.fasttext_training import train_fasttext

    return train_fasttext(corpus, settings, folder, model_path)
