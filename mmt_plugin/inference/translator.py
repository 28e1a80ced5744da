"""Translating sentences and their pictures with nothing but a checkpoint."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from PIL import Image

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.picture_files import ComputedPictures, FeatureMaker, Picture
from mmt_plugin.data.pictures import Pictures, StoredPictures, check_features, check_lines, rearranged
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.settings import SearchSettings
from mmt_plugin.features.extract.pictures import file_of
from mmt_plugin.features.lists import some
from mmt_plugin.features.store import FeatureFile
from mmt_plugin.files import PathLike
from mmt_plugin.inference.attention import Attention, attention_of
from mmt_plugin.inference.decoding import Hypothesis, LoadedModel
from mmt_plugin.inference.preparing import RawText, TokenizedText, raw_text_settings, stated_preprocessing
from mmt_plugin.inference.translation import Translation
from mmt_plugin.overwriting import guard_inputs, protect, protected_files
from mmt_plugin.progress import progress
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import CONTINUES, STARTS, group_into_words

logger = logging.getLogger(__name__)

MAX_CHARACTERS, MAX_TOKENS = 200_000, 20_000  # of one line
LONG_SENTENCE = 200  # tokens
LINES_AT_ONCE = 256  # whose features are in memory together: 100 MB of `spatial`


class Translator:
    """A checkpoint's model, with the tokeniser and the backbone that belong to it.

    device: by default CUDA if there is one.
    weights: the backbone's, where the checkpoint has only a local file's checksum or no origin at all.
    pretokenized: sentences are tokenised as the training text was, and translations stay tokenised.
    preprocessing: a folder whose preprocessing.json takes the place of the checkpoint's record.
    tokenizer ("moses" or "none"), lowercase, escape: each takes the place of one setting of that record.
    detokenize: false leaves the translations of raw sentences tokenised.
    mask_source: "colors", "words:FILE", "after:K" or "none"; by default as in training.
    allow_missing_images: translate a sentence that has no picture, though the model reads one.
    user_dir: the folder with the code of a model of your own.
    """

    @guard_inputs()
    def __init__(
        self,
        checkpoint: PathLike,
        *,
        device: str | torch.device | None = None,
        weights: PathLike | None = None,
        pretokenized: bool = False,
        preprocessing: PathLike | None = None,
        tokenizer: str | None = None,
        lowercase: bool | None = None,
        escape: bool | None = None,
        detokenize: bool = True,
        mask_source: str | None = None,
        allow_missing_images: bool = False,
        user_dir: PathLike | None = None,
    ) -> None:
        if pretokenized and (tokenizer, lowercase, escape) != (None, None, None):
            raise InputError(
                "--pretokenized text is taken as it is: leave out --tokenizer, --lowercase and --escape."
            )
        self._model = model = LoadedModel(Checkpoint.read(checkpoint, user_dir), device)
        record = model.record
        self.architecture: str = model.architecture
        self.source_language: str = record.source_language
        self.target_language: str = record.target_language
        self.reads_pictures: bool = model.network.translates_with_picture
        self.allow_missing_images = allow_missing_images
        self._make_features = FeatureMaker(model.needed_features, weights, model.device)

        stated = stated_preprocessing(record, preprocessing)
        self._to_text = model.as_words
        if pretokenized:
            self._to_tokens = TokenizedText(stated).encode
        else:
            raw = RawText(record, raw_text_settings(record, stated, tokenizer, lowercase, escape))
            self._to_tokens = raw.encode
            if detokenize:
                self._to_text = lambda tokens: raw.decode(model.printed(tokens))
        self._masking = Masking.chosen(mask_source, self.source_language, record.masking)
        if mask_source is None and record.masking:
            logger.info(f"Hiding source words as in training ({record.masking.spec}); see --mask-source.")
        protect(weights)
        self._inputs = protected_files()

    def translate(
        self,
        text: str,
        image: Picture | None = None,
        *,
        beam: int = 1,
        max_length: int | None = None,
        replace_unknown: bool = False,
        plot: PathLike | None = None,
    ) -> str:
        """One sentence's translation. image: a path or a PIL image. plot: a file to draw the attention in."""
        (translation,) = self.translate_all(
            [text],
            [image],
            beam=beam,
            max_length=max_length,
            replace_unknown=replace_unknown,
            attention=plot is not None,
        )
        if plot is not None:
            translation.plot(plot)
        return translation.text

    @guard_inputs()
    def translate_all(
        self,
        texts: Sequence[str],
        images: Sequence[Picture | None] | None = None,
        *,
        image_features: PathLike | None = None,
        beam: int = 1,
        max_length: int | None = None,
        replace_unknown: bool = False,
        attention: bool = False,
        show_progress: bool = False,
    ) -> list[Translation]:
        """One `Translation` for each sentence, in their order.

        images: one for each sentence. image_features: instead, a feature file with as many lines.
        max_length: a translation is cut off, with a warning, after this many tokens. By default the
            checkpoint's own limit applies, which follows the source's length.
        replace_unknown: in place of `<unk>`, copy the source word that the model attended to most.
        attention: keep the attention weights, which `Translation.plot` needs.
        """
        images = _checked_images(texts, images)
        protect(
            *self._inputs, image_features, *(file_of(p) for p in images if isinstance(p, str | os.PathLike))
        )
        inputs = protected_files()
        SearchSettings(beam, max_length)  # refuses bad values
        sources = [self._tokens(text, number) for number, text in enumerate(texts, 1)]
        stored = self._stored_pictures(image_features, images, sources)
        self._note_unknown_words(sources)
        results = [Translation(text) for text in texts]
        written = [line for line, tokens in enumerate(sources) if tokens]
        for start in _with_progress(range(0, len(written), LINES_AT_ONCE), show_progress):
            lines = written[start : start + LINES_AT_ONCE]
            dataset = self._dataset([sources[line] for line in lines], self._pictures(lines, images, stored))
            for found in self._model.decode(dataset, beam, max_length):
                line = lines[found.line]
                tokens = self._model.target_tokens(found.tokens)
                source = self._as_read(sources[line], dataset.source_tokens(found.line))
                if replace_unknown and self._model.record.target_dictionary.unk_word in tokens:
                    tokens = self._with_copies(tokens, attention_of(self._model, dataset, found), source)
                weights = self._attention(dataset, found, images[line]) if attention else None
                score = found.score / math.log(2)
                results[line] = Translation(
                    texts[line], self._to_text(tokens), source, tokens, score, weights, inputs
                )
        limit = self._model.record.length_limit if max_length is None else LengthLimit(0, max_length)
        _warn_of_lengths(results, [limit(len(tokens)) for tokens in sources])
        return results

    def _tokens(self, text: str, number: int) -> list[str]:
        try:
            text.encode("utf-8")
        except UnicodeEncodeError:
            raise InputError(f"Line {number} is not valid UTF-8. Check the terminal's encoding.") from None
        if len(text) > MAX_CHARACTERS or len(tokens := self._to_tokens(text)) > MAX_TOKENS:
            raise InputError(
                f"Line {number} is over the limit of {MAX_TOKENS:,} tokens or {MAX_CHARACTERS:,} characters. "
                "Give one sentence a line."
            )
        return tokens

    def _stored_pictures(
        self, path: PathLike | None, images: Sequence[Picture | None], sources: list[list[str]]
    ) -> StoredPictures | None:
        """The pictures in a feature file, if one is given. Checks that no sentence lacks its picture."""
        given = any(image is not None for image in images)
        if not self.reads_pictures:
            if given or path is not None:
                logger.info(f"{self.architecture} translates from the text alone, so pictures are ignored.")
            return None
        if path is None:
            missing = [n + 1 for n, tokens in enumerate(sources) if tokens and images[n] is None]
            if missing and not self.allow_missing_images:
                which = f"no picture for line {some(missing)}" if len(sources) > 1 else "none in --image"
                raise InputError(
                    f"{self.architecture} translates with a picture, and there is {which}. "
                    "Give it, or its features in --image-features (image_features in Python), "
                    "or --allow-missing-images to translate without."
                )
            return None
        if given:
            raise InputError("There are both pictures and --image-features. Give only one of them.")
        file, specs = FeatureFile(path), self._make_features.specs
        check_features(file, specs[0])
        lines = [" ".join(tokens) for tokens in sources]
        while len(lines) > file.lines and not lines[-1]:
            lines.pop()
        check_lines(file, lines, "input", self.allow_missing_images)
        return StoredPictures([file], [specs[0].kind])

    def _pictures(
        self, lines: list[int], images: Sequence[Picture | None], stored: StoredPictures | None
    ) -> Pictures | None:
        if stored:
            return rearranged(stored, stored.pictures[lines])
        if self.reads_pictures:
            return ComputedPictures([images[line] for line in lines], self._make_features)
        return None

    def _dataset(self, sources: list[list[str]], pictures: Pictures | None) -> MultimodalDataset:
        dictionary = self._model.record.source_dictionary
        # The marks below <unk> are the model's own: a typed `<pad>` is just an unknown word.
        encoded = [
            torch.tensor(
                [*(max(dictionary.index(token), dictionary.unk()) for token in tokens), dictionary.eos()]
            )
            for tokens in sources
        ]
        sizes = [len(tokens) for tokens in encoded]
        return MultimodalDataset(
            encoded, sizes, dictionary, shuffle=False, pictures=pictures, masking=self._masking
        )

    def _as_read(self, tokens: list[str], known: list[str]) -> list[str]:
        """One token for each that the model read: a hidden word's subwords are joined."""
        joined: list[str] = []
        dropped = self._masking.dropped(known) if self._masking else [False] * len(tokens)
        for token, continues in zip(tokens, dropped, strict=True):
            joined.append(joined.pop().removesuffix(CONTINUES) + token if continues else token)
        return joined

    def _attention(self, dataset: MultimodalDataset, found: Hypothesis, image: Picture | None) -> Attention:
        weights = attention_of(self._model, dataset, found)
        if not self.reads_pictures:
            return weights
        if image is None:
            return replace(weights, grid=self._make_features.specs[0].grid)
        backbone = self._make_features.backbone
        return replace(weights, pixels=backbone.crop(image), grid=backbone.grid)

    def _with_copies(self, tokens: list[str], attention: Attention, source: list[str]) -> list[str]:
        start = STARTS if self._model.subword_kind == "sentencepiece" else ""
        words = [start + "".join(pieces) for pieces in group_into_words(source) for _ in pieces]
        attended = attention.source[:-1, :-1].argmax(1).tolist()  # the end marks are no words
        unknown = self._model.record.target_dictionary.unk_word
        return [words[at] if token == unknown else token for token, at in zip(tokens, attended, strict=True)]

    def _note_unknown_words(self, sources: list[list[str]]) -> None:
        dictionary, total = self._model.record.source_dictionary, sum(map(len, sources))
        unknown = [token for tokens in sources for token in tokens if token not in dictionary]
        if not unknown:
            return
        examples = some([word[:40] for word in dict.fromkeys(unknown)])
        note = f"The model does not know {len(unknown):,} of the {total:,} tokens: {examples}"
        if 2 * len(unknown) > total:
            logger.warning(f"{note}. Is the text in its source language ({self.source_language})?")
        else:
            logger.info(note)


def _checked_images(
    texts: Sequence[str], images: Sequence[Picture | None] | None
) -> Sequence[Picture | None]:
    if isinstance(texts, str) or isinstance(images, str) or not all(isinstance(text, str) for text in texts):
        raise TypeError(
            "`translate` takes one sentence, and `translate_all` lists of sentences and pictures."
        )
    if images is None:
        return [None] * len(texts)
    if len(images) != len(texts):
        raise InputError(
            f"There are {len(texts):,} sentences and {len(images):,} pictures. Give one for each."
        )
    if not all(image is None or isinstance(image, str | os.PathLike | Image.Image) for image in images):
        raise TypeError("A picture is a path, a PIL image or None.")
    return images


def _with_progress(starts: range, shown: bool) -> Iterator[int]:
    if not shown or len(starts) < 2:
        yield from starts
        return
    with progress("Translating", len(starts)) as advance:
        for start in starts:
            yield start
            advance(1)


def _warn_of_lengths(results: Sequence[Translation], limits: Sequence[int]) -> None:
    if long := [n for n, result in enumerate(results, 1) if len(result.source_tokens) > LONG_SENTENCE]:
        logger.warning(
            f"Line {some(long)}: over {LONG_SENTENCE} tokens. The model translates single sentences, and is "
            "likely to leave most of this out. Give one sentence a line."
        )
    if cut := [n for n, result in enumerate(results, 1) if len(result.tokens) >= limits[n - 1]]:
        logger.warning(
            f"Line {some(cut)}: the translation was cut off at {limits[cut[0] - 1]} tokens (--max-length)."
        )
