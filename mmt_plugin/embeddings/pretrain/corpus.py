"""One pass over the user's corpus leaves what all methods train on: a file of tokens and a vocabulary."""

import functools
import itertools
import logging
import multiprocessing
import os
import re
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mmt_plugin.embeddings.pretrain.sources import Passage, read_passages
from mmt_plugin.errors import InputError
from mmt_plugin.files import PathLike
from mmt_plugin.progress import progress
from mmt_plugin.text.escapes import escape_moses, unescape_moses

logger = logging.getLogger(__name__)

MAX_LINE_TOKENS = 10_000  # gensim silently drops what comes after
MAX_COUNTED_WORDS = 20_000_000  # beyond it the rarest are forgotten, as in word2vec and fastText
BATCH_CHARACTERS = 1 << 19
BATCHES_BEFORE_WORKERS = 2  # starting a process takes about as long
AS_IT_IS = "none"  # in place of a language
RAW_TEXT_SHARE = 0.02  # of tokens with punctuation stuck to them; tokenised text has far fewer


@dataclass(frozen=True)
class Corpus:
    """Tokenised text in a file, and the words that get a vector."""

    path: Path  # UTF-8, single spaces, no empty line
    counts: dict[str, int]  # the most frequent word first
    tokens: int  # with those of rarer words
    lines: int

    def sentences(self) -> Iterator[list[str]]:
        """Each line's tokens."""
        with open(self.path, encoding="utf-8") as lines:
            yield from map(str.split, lines)


def prepare_corpus(
    paths: Sequence[PathLike], output: Path, language: str | None = None, min_count: int = 5, threads: int = 1
) -> Corpus:
    """Write the tokens of all `paths` to `output`, and count them.

    With a `language`, text is tokenised as Multi30k is; without one, it is split at white space, and
    refused if it looks raw. The language `none` splits any text at white space.
    A Wikipedia dump is always tokenised, by default in the language that it declares.
    """
    counts: Counter[str] = Counter()
    tokens = lines = 0
    with (
        progress("Reading the corpus", sum(map(os.path.getsize, paths)) or None) as advance,
        open(output, "w", encoding="utf-8", newline="\n") as stream,
        closing(_tokenized(_batches(paths, language, advance), threads)) as results,
    ):
        for text in results:
            words = text.split()
            counts.update(words)
            tokens, lines = tokens + len(words), lines + text.count("\n")
            stream.write(text)
            if len(counts) > MAX_COUNTED_WORDS:
                counts = _without_rarest(counts)
    names = ", ".join(map(str, paths))
    if not tokens:
        raise InputError(f"{names} holds no text. Give a corpus of sentences, or a Wikipedia dump.")
    kept = sorted((-count, word) for word, count in counts.items() if count >= min_count)
    if len(kept) < 2:
        raise InputError(
            f"{names}: fewer than two words occur {min_count} times or more in its {tokens:,} tokens. "
            "Give a larger corpus or a lower --min-count."
        )
    if language is None:
        _refuse_raw_text(counts, tokens, names)
    return Corpus(output, {word: -count for count, word in kept}, tokens, lines)


def _batches(
    paths: Sequence[PathLike], language: str | None, advance: Callable[[float], None]
) -> Iterator[list[Passage]]:
    batch, size = [], 0
    for path in paths:
        for passage in read_passages(path, advance):
            batch.append(Passage(passage.text, language) if language not in (None, AS_IT_IS) else passage)
            size += len(passage.text) + 1
            if size >= BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _tokenized(batches: Iterator[list[Passage]], threads: int) -> Generator[str, None, None]:
    """Each batch's lines of tokens, in order. Moses's rules are slow, so other processes apply them."""
    yield from map(
        _tokenize_batch, batches if threads == 1 else itertools.islice(batches, BATCHES_BEFORE_WORKERS)
    )
    pool = ProcessPoolExecutor(threads, multiprocessing.get_context("spawn"), _start_worker)
    pending: deque[Future[str]] = deque()
    try:
        for batch in batches:
            if pending or batch[0].language:
                pending.append(pool.submit(_tokenize_batch, batch))
            else:
                yield _tokenize_batch(batch)
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, which ends the workers; and end if the parent is killed before it can."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _tokenize_batch(batch: Iterable[Passage]) -> str:
    lines = []
    for text, language in batch:
        words = _tokenizer(language)(text) if language else text.split()
        for start in range(0, len(words), MAX_LINE_TOKENS):
            lines.append(" ".join(words[start : start + MAX_LINE_TOKENS]) + "\n")
    return "".join(lines)


@functools.cache
def _tokenizer(language: str) -> Callable[[str], list[str]]:
    from mmt_plugin.text.moses import SentenceSplitter, WordTokenizer

    to_sentences, to_words = SentenceSplitter(language), WordTokenizer(language)

    def tokenize(text: str) -> list[str]:
        if _is_tokenized_and_escaped(text):
            return text.split()  # a second pass would make `& apos ; s` of `&apos;s`
        # Once in lower case, a full stop inside a paragraph would pass for an abbreviation's.
        return [word for sentence in to_sentences(text) for word in to_words(sentence)]

    return tokenize


def _is_tokenized_and_escaped(text: str) -> bool:
    return "&" in text and text == text.lower() and escape_moses(unescape_moses(text)) == text


def _without_rarest(counts: Counter[str]) -> Counter[str]:
    least = 1
    while len(counts) > MAX_COUNTED_WORDS // 2:
        least += 1
        counts = Counter({word: count for word, count in counts.items() if count >= least})
    logger.info(f"Too many different words to count: forgetting those seen fewer than {least} times so far.")
    return counts


def _refuse_raw_text(counts: Counter[str], tokens: int, names: str) -> None:
    ends_in_punctuation = re.compile(r"\w\w\w[.,!?]$").search
    stuck = Counter({word: count for word, count in counts.items() if ends_in_punctuation(word)})
    if stuck.total() > RAW_TEXT_SHARE * tokens:
        raise InputError(
            f"{names} does not look tokenised: it has words such as {stuck.most_common(1)[0][0]!r}. "
            "Add --language with its code to lower-case and tokenise it, or --language none to keep it as it "
            "is. In a study, set `tokenize` to true or false."
        )
