"""A folder's way from raw text to numbers: its preprocessing and its two dictionaries."""

import io
import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from fairseq.data import Dictionary, indexed_dataset
from sentencepiece import SentencePieceProcessor

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.errors import InputError
from mmt_plugin.files import atomic_path, read_lines
from mmt_plugin.prepare.input.splits import Split
from mmt_plugin.prepare.settings import TextSettings
from mmt_plugin.progress import progress
from mmt_plugin.text.evidence import guess_preprocessing
from mmt_plugin.text.preprocessing import Preprocessing
from mmt_plugin.text.subword_learning import SPECIAL_SYMBOLS, learn_merges, learn_sentencepiece
from mmt_plugin.text.subwords import STARTS, SubwordModel, detect_subwords, join_subwords
from mmt_plugin.text.tokenizing import word_tokenizer

logger = logging.getLogger(__name__)

Sides = list[list[str]]  # the source lines and, if there are any, the target lines


@dataclass(frozen=True)
class Vocabulary:
    """`steps` is None for a checkpoint that does not record them. `dictionaries` are by language."""

    steps: Preprocessing | None
    dictionaries: dict[str, Dictionary]

    @classmethod
    def of_checkpoint(cls, checkpoint: Checkpoint, pretokenized: bool) -> "Vocabulary":
        record = checkpoint.record
        if record.preprocessing is None and not pretokenized:
            raise InputError(
                f"{checkpoint.path} does not record how its text was prepared. Tokenise the text as its "
                "training text was, subwords included, and give --pretokenized."
            )
        dictionaries = {
            record.source_language: record.source_dictionary,
            record.target_language: record.target_dictionary,
        }
        return cls(record.preprocessing, dictionaries)

    @classmethod
    def read(cls, folder: Path, languages: Sequence[str]) -> "Vocabulary":
        dictionaries = {language: Dictionary() for language in languages}
        for language, dictionary in dictionaries.items():
            path = folder / f"dict.{language}.txt"
            try:
                dictionary.add_from_file(io.StringIO("\n".join(read_lines(path))))
            except (ValueError, RuntimeError) as error:
                raise InputError(f"{path} is damaged ({error}). Delete it, and run again.") from None
        return cls(Preprocessing.read(folder), dictionaries)

    def files(self) -> dict[str, bytes]:
        """The content of its files in a data folder, by their names."""
        files = self.steps.files() if self.steps else {}
        for language, dictionary in self.dictionaries.items():
            dictionary.save(text := io.StringIO())
            files[f"dict.{language}.txt"] = text.getvalue().encode()
        return files

    def with_known_accents(self, split: Split) -> Split:
        """Text from a Mac often has its accents as characters of their own, which the model has not met."""
        known = set("".join(word for each in self.dictionaries.values() for word in each.symbols).lower())

        def spelt(line: str) -> str:
            forms = line, unicodedata.normalize("NFC", line)
            return min(forms, key=lambda form: len(set(form.lower()) - known))

        return replace(
            split,
            source=list(map(spelt, split.source)),
            target=split.target and list(map(spelt, split.target)),
        )

    def pieces(self, words: Sides, name: str) -> Sides:
        """A split's tokens, from the result of `to_words`."""
        return _split(words, self.steps.subwords if self.steps else None, name)


def choose_steps(
    splits: Sequence[Split], languages: tuple[str, str], settings: TextSettings
) -> Preprocessing:
    """The steps from raw text to words, which `mmt translate` will follow too."""
    lines = [line for split in splits for side in split.sides for line in side]
    # A model that has never seen a capital can only translate text that is lower-cased for it.
    uncased = any(map(str.islower, splits[0].source)) and all(line == line.lower() for line in lines)
    moses = escape = settings.tokenizer == "moses"
    if settings.pretokenized:
        seen = guess_preprocessing({word for line in splits[0].source for word in line.split()}, *languages)
        moses, escape = moses or seen.tokenizer == "moses", seen.escape
    return Preprocessing(
        *languages,
        lowercase=settings.lowercase or uncased,
        normalize_punctuation=moses,
        tokenizer="moses" if moses else "none",
        escape=escape,
    )


def to_words(split: Split, steps: Preprocessing | None, pretokenized: bool) -> Sides:
    """A split's text after all steps but subwords: the form of translations whose subwords are joined."""
    if steps is None:
        return split.sides
    if pretokenized:
        steps = replace(steps, normalize_punctuation=False, tokenizer="none", escape=False)
    sides: Sides = []
    with progress(f"Tokenising {split.name}", sum(map(len, split.sides))) as advance:
        for language, lines in zip((steps.source_language, steps.target_language), split.sides, strict=False):
            tokenize = word_tokenizer(steps, language)
            sides.append([])
            for line in _in_whole_words(lines, f"{split.name} ({language})"):
                sides[-1].append(" ".join(tokenize(line)))
                advance(1)
    return sides


def _in_whole_words(lines: list[str], name: str) -> list[str]:
    """Other toolkits' text is often split into subwords already, and must not be split a second time."""
    kind = detect_subwords({token for line in lines for token in line.split()})
    if not kind or (kind == "sentencepiece" and not all(line.startswith(STARTS) for line in lines if line)):
        return lines
    logger.info(f"The text of {name} is split into subwords. They are joined into words first.")
    return [join_subwords(line, kind) for line in lines]


def learn_vocabulary(
    words: dict[str, Sides], steps: Preprocessing, settings: TextSettings
) -> tuple[Vocabulary, dict[str, Sides]]:
    """From the training splits' words, by their names. Their tokens come with it."""
    languages = steps.source_language, steps.target_language
    if settings.words:
        if settings.words <= SPECIAL_SYMBOLS:
            raise InputError(f"--words counts fairseq's {SPECIAL_SYMBOLS} special symbols too. Give more.")
        dictionaries = {
            language: _dictionary([sides[side] for sides in words.values()], size=settings.words)
            for side, language in enumerate(languages)
        }
        return Vocabulary(steps, dictionaries), words
    lines = [line for sides in words.values() for side in sides for line in side]
    logger.info(f"Learning subwords from {len(lines):,} sentences.")
    model = (
        learn_merges(lines, settings.bpe) if settings.bpe else learn_sentencepiece(lines, settings.subwords)
    )
    tokens = {name: _split(sides, model, name) for name, sides in words.items()}
    joined = _dictionary([side for sides in tokens.values() for side in sides], _all_pieces(model))
    return Vocabulary(replace(steps, subwords=model), dict.fromkeys(languages, joined)), tokens


def binarise(lines: Sequence[str], dictionary: Dictionary, prefix: str) -> None:
    """Write PREFIX.bin and PREFIX.idx, as fairseq-preprocess does."""
    # fairseq would take the text `</s>` or `<pad>` for that symbol.
    numbers = {word: number for word, number in dictionary.indices.items() if number >= dictionary.nspecial}
    unknown, end = dictionary.unk(), dictionary.eos()
    with atomic_path(f"{prefix}.idx") as index, atomic_path(f"{prefix}.bin") as data:
        builder = indexed_dataset.make_builder(str(data), "mmap", len(dictionary))
        for line in lines:
            builder.add_item(torch.tensor([*(numbers.get(token, unknown) for token in line.split()), end]))
        builder.finalize(str(index))


def _split(words: Sides, model: SubwordModel | None, name: str) -> Sides:
    if model is None:
        return words
    split, sides = model.splitter(), []
    with progress(f"Splitting {name} into subwords", sum(map(len, words))) as advance:
        for lines in words:
            sides.append(pieces := list[str]())
            for line in lines:
                pieces.append(" ".join(split(line)))
                advance(1)
    return sides


def _all_pieces(model: SubwordModel) -> list[str]:
    """Those that the training text lacks are needed too, or new text could not be spelt."""
    if model.kind != "sentencepiece":
        return []
    processor = SentencePieceProcessor(model_proto=model.content)
    return processor.id_to_piece(list(range(processor.get_piece_size())))


def _dictionary(sides: Sides, further: Sequence[str] = (), size: int = -1) -> Dictionary:
    counts = Counter(dict.fromkeys(further, 0))
    counts.update(token for lines in sides for line in lines for token in line.split())
    dictionary = Dictionary()
    for token, count in counts.items():
        dictionary.add_symbol(token, count)
    dictionary.finalize(nwords=size)
    return dictionary
