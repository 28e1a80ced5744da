"""The folder's text: dictionaries, binarised splits and references."""

from collections.abc import Sequence
from dataclasses import replace

from mmt_plugin.prepare.folder import OutputFolder, checksum
from mmt_plugin.prepare.input.splits import Split
from mmt_plugin.prepare.settings import TextSettings
from mmt_plugin.prepare.vocabulary import (
    Sides,
    Vocabulary,
    binarise,
    choose_steps,
    learn_vocabulary,
    to_words,
)
from mmt_plugin.text.preprocessing import FILE_NAME
from mmt_plugin.text.subwords import detect_subwords, join_subwords


class FolderText:
    """Making one settles the vocabulary, and writes nothing.

    given: a checkpoint's vocabulary. Without it, the folder's own is read, or else one is learnt.
    """

    def __init__(
        self,
        folder: OutputFolder,
        splits: Sequence[Split],
        languages: tuple[str, str],
        settings: TextSettings,
        given: Vocabulary | None,
    ) -> None:
        self._folder, self._splits, self._languages = folder, splits, languages
        self._pretokenized = settings.pretokenized
        training = [split for split in splits if split.role == "train"]
        self._learnt_from = [] if given else [split.name for split in training]
        if not given:
            folder.claim("flags", " ".join(["-s", languages[0], "-t", languages[1], *settings.flags()]))
        if training:
            folder.claim("training text", checksum(split.sides for split in training))
        for split in splits:
            # A feature file from an earlier text would not fit this one either.
            files = [*self._files(replace(split, target=[])), split.feature_file]
            folder.claim(f"the text of `{split.name}`", checksum([split.sides, self._pretokenized]), files)

        self._words: dict[str, Sides] = {}
        self._tokens: dict[str, Sides] = {}
        if given:
            self.vocabulary = given
        elif "flags" in folder.recorded and folder.has(
            FILE_NAME, *(f"dict.{language}.txt" for language in languages)
        ):
            self.vocabulary = Vocabulary.read(folder.path, languages)
        else:
            steps = choose_steps(splits, languages, settings)
            words = {split.name: to_words(split, steps, self._pretokenized) for split in training}
            self.vocabulary, tokens = learn_vocabulary(words, steps, settings)
            self._words |= words
            self._tokens |= tokens
        folder.claim("dictionaries or text steps", checksum(self.vocabulary.files().values()))

    def tokens(self, split: Split) -> Sides:
        if split.name not in self._tokens:
            if split.name not in self._learnt_from:
                split = self.vocabulary.with_known_accents(split)
            self._words[split.name] = to_words(split, self.vocabulary.steps, self._pretokenized)
            self._tokens[split.name] = self.vocabulary.pieces(self._words[split.name], split.name)
        return self._tokens[split.name]

    def write(self) -> None:
        """Add the files that are missing."""
        folder, dictionaries = self._folder, self.vocabulary.dictionaries.values()
        for name, content in self.vocabulary.files().items():
            folder.add(name, content)
        # For a model that records no preprocessing, the text comes in its subwords.
        target = self.vocabulary.dictionaries[self._languages[1]]
        given_as = None if self.vocabulary.steps else detect_subwords(target.symbols)
        for split in self._splits:
            if folder.has(*self._files(split)):
                continue
            sides = zip(split.prefixes(self._languages), self.tokens(split), dictionaries, strict=False)
            for prefix, lines, dictionary in sides:
                if not folder.has(f"{prefix}.bin", f"{prefix}.idx"):
                    binarise(lines, dictionary, str(folder.path / prefix))
            for name, lines in zip(self._references(split), self._words[split.name], strict=True):
                words = [join_subwords(line, given_as) for line in lines] if given_as else lines
                folder.add(name, "\n".join([*words, ""]).encode())

    def _references(self, split: Split) -> list[str]:
        return [f"references/{split.name}.{language}" for language in self._languages[: len(split.sides)]]

    def _files(self, split: Split) -> list[str]:
        binarised = [prefix + end for prefix in split.prefixes(self._languages) for end in (".bin", ".idx")]
        return [*binarised, *self._references(split)]
