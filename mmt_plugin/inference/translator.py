"""Translating sentences and their pictures, and scoring translations, with nothing but a checkpoint."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import torch

from mmt_plugin.checkpoint.paths import Checkpoints
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.picture_files import FeatureMaker, Picture
from mmt_plugin.data.pictures import Pictures
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.settings import TranslateSettings
from mmt_plugin.files import PathLike
from mmt_plugin.inference.attention import Attention, attention_of
from mmt_plugin.inference.decoding import Hypothesis, LoadedModel
from mmt_plugin.inference.line_pictures import LinePictures
from mmt_plugin.inference.preparing import (
    RawText,
    Side,
    raw_text_settings,
    stated_preprocessing,
)
from mmt_plugin.inference.translation import Translation, warn_of_lengths, with_copies
from mmt_plugin.overwriting import guard_inputs, protect, protected_files
from mmt_plugin.progress import progress
from mmt_plugin.text.length import LengthLimit
from mmt_plugin.text.masking import Masking
from mmt_plugin.text.subwords import CONTINUES
from mmt_plugin.text.tokenizing import TokenizedText

logger = logging.getLogger(__name__)

LINES_AT_ONCE = 256  # whose features are in memory together: 100 MB of `spatial`

Images = Sequence[Picture | None] | None


class Translator:
    """A checkpoint's model or an ensemble of several, with the tokeniser and the backbone that belong to it.

    device: by default CUDA if there is one.
    weights: the backbone's, where the checkpoint has only a local file's checksum or no origin at all.
    pretokenized: sentences are tokenised as the training text was, and translations stay tokenised.
    preprocessing: a folder whose preprocessing.json takes the place of the checkpoint's record.
    tokenizer ("moses" or "none"), lowercase, escape: each takes the place of one setting of that record.
    detokenize: false leaves the translations of raw sentences tokenised.
    mask_source: "colors", "words:FILE", "after:K" or "none"; by default as in training.
    allow_missing_images: translate a sentence that has no picture, though the model reads one. By default
        as in training.
    user_dir: the folder with the code of a model of your own.
    """

    @guard_inputs()
    def __init__(
        self,
        checkpoint: Checkpoints,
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
        allow_missing_images: bool | None = None,
        user_dir: PathLike | None = None,
    ) -> None:
        if pretokenized and (tokenizer, lowercase, escape) != (None, None, None):
            raise InputError(
                "--pretokenized text is taken as it is: leave out --tokenizer, --lowercase and --escape."
            )
        self._model = model = LoadedModel.read(checkpoint, user_dir, device, mask_source)
        record = model.record
        self.architecture: str = model.architecture
        self.source_language: str = record.source_language
        self.target_language: str = record.target_language
        self.reads_pictures: bool = model.network.translates_with_picture
        self.allow_missing_images: bool = (
            model.allows_missing_images if allow_missing_images is None else allow_missing_images
        )
        self._make_features = FeatureMaker(model.needed_features, weights, model.device)

        stated = stated_preprocessing(model.records, preprocessing)
        self._to_text = model.as_words
        self._raw_steps = (
            None if pretokenized else raw_text_settings(record, stated, tokenizer, lowercase, escape)
        )
        split = TokenizedText(stated).encode
        if self._raw_steps:
            raw = RawText(record.source_dictionary, self._raw_steps)
            split = raw.encode
            if detokenize:
                self._to_text = lambda tokens: raw.decode(model.printed(tokens))
        self._source = Side("source", self.source_language, record.source_dictionary, split)
        self._masking = Masking.chosen(mask_source, self.source_language, record.masking)
        if mask_source is None and record.masking:
            logger.info(f"Hiding source words as in training ({record.masking.spec}); see --mask-source.")
        protect(weights)
        self._inputs = protected_files()

    @property
    def languages(self) -> tuple[str, str]:
        """The source's and the target's."""
        return self._model.record.source_language, self._model.record.target_language

    def translate(
        self,
        text: str,
        image: Picture | None = None,
        *,
        beam: int | None = None,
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

    def nbest(
        self, text: str, image: Picture | None = None, *, size: int = 5, beam: int | None = None
    ) -> list[Translation]:
        """One sentence's `size` best translations, best first. The beam is at least as wide."""
        return self.translate_all([text], [image], beam=beam, nbest=size)[0].nbest or []

    @guard_inputs()
    def translate_all(
        self,
        texts: Sequence[str],
        images: Images = None,
        *,
        image_features: PathLike | None = None,
        beam: int | None = None,
        nbest: int | None = None,
        max_length: int | None = None,
        replace_unknown: bool = False,
        attention: bool = False,
        show_progress: bool = False,
    ) -> list[Translation]:
        """One `Translation` for each sentence, in their order.

        images: one for each sentence. image_features: instead, a feature file with as many lines.
        beam: by default the model's published one.
        nbest: keep this many translations of each sentence in its `nbest`. The beam is at least as wide.
        max_length: a translation is cut off, with a warning, after this many tokens. By default the
            checkpoint's own limit applies, which follows the source's length.
        replace_unknown: in place of `<unk>`, copy the source word that the model attended to most.
        attention: keep the attention weights, which `Translation.plot` needs.
        """
        TranslateSettings(beam, max_length, nbest)  # refuses bad values
        beam = beam or max(network.default_beam for network in self._model.networks)
        sources = self._source.tokens(texts)
        pictures = self._pictures(sources, images, image_features)
        protect(*self._inputs)
        record, inputs, size = self._model.record, protected_files(), nbest or 1
        ranked: dict[int, list[Translation]] = defaultdict(list)
        written = [line for line, tokens in enumerate(sources) if tokens]
        for lines in _in_parts(written, "Translating" if show_progress else None):
            dataset = self._dataset([sources[line] for line in lines], pictures.of(lines))
            for found in self._model.decode(dataset, max(beam, size), max_length, size):
                line = lines[found.line]
                tokens = self._model.target_tokens(found.tokens)
                source = self._as_read(sources[line], dataset.source_tokens(found.line))
                if replace_unknown and record.target_dictionary.unk_word in tokens:
                    tokens = with_copies(tokens, attention_of(self._model, dataset, found), source, record)
                weights = self._attention(dataset, found, pictures.images[line]) if attention else None
                text, score = self._to_text(tokens), found.score / math.log(2)
                ranked[line].append(
                    Translation(texts[line], text, source, tokens, score, weights, inputs=inputs)
                )
        results = [ranked[line][0] if sources[line] else Translation(text) for line, text in enumerate(texts)]
        limit = record.length_limit if max_length is None else LengthLimit(0, max_length)
        warn_of_lengths(results, [limit(len(tokens)) for tokens in sources])
        return [replace(best, nbest=ranked[line]) for line, best in enumerate(results)] if nbest else results

    def score(self, source: str, translation: str, image: Picture | None = None) -> float:
        """A translation's mean log-probability of a token in base 2, as `--score-reference` gives it."""
        return self.score_all([source], [[translation]], [image])[0][0]

    def score_all(
        self,
        sources: Sequence[str],
        translations: Sequence[Sequence[str]],
        images: Images = None,
        *,
        image_features: PathLike | None = None,
        show_progress: bool = False,
    ) -> list[list[float]]:
        """Each source's list of translations as a list of scores. The rest is as in `translate_all`."""
        if any(isinstance(candidates, str) for candidates in translations):
            raise TypeError("`score_all` takes a list of translations for each source, even if it is one.")
        if len(translations) != len(sources):
            raise InputError(
                f"There are {len(sources):,} sources and {len(translations):,} lists of translations. "
                "Give one for each."
            )
        read = self._source.tokens(sources)
        if [] in read:
            raise InputError(f"The source of line {read.index([]) + 1} is empty. Give a sentence.")
        owners = [line for line, candidates in enumerate(translations) for _ in candidates]
        targets = self._target.tokens([text for candidates in translations for text in candidates], owners)
        pictures = self._pictures(read, images, image_features)
        scores: list[list[float]] = [[] for _ in sources]
        for part in _in_parts(list(range(len(owners))), "Scoring" if show_progress else None):
            lines = [owners[n] for n in part]
            dataset = self._dataset([read[n] for n in lines], pictures.of(lines), [targets[n] for n in part])
            for line, score in zip(lines, self._model.score(dataset), strict=True):
                scores[line].append(score / math.log(2))
        return scores

    @cached_property
    def _target(self) -> Side:
        dictionary, split = self._model.record.target_dictionary, self._source.split
        if steps := self._raw_steps:
            split = RawText(dictionary, replace(steps, source_language=steps.target_language)).encode
        return Side("target", self.target_language, dictionary, split, self._model.longest_scored)

    def _pictures(self, sources: list[list[str]], images: Images, features: PathLike | None) -> LinePictures:
        make, allowed = self._make_features, self.allow_missing_images
        return LinePictures(sources, images, features, make, self.architecture, allowed)

    def _dataset(
        self, sources: list[list[str]], pictures: Pictures | None, targets: list[list[str]] | None = None
    ) -> MultimodalDataset:
        sides = []
        for side, sentences in [(self._source, sources), *([(self._target, targets)] if targets else [])]:
            numbered = [side.numbered(tokens) for tokens in sentences]
            sides += [numbered, [len(tokens) for tokens in numbered], side.dictionary]
        return MultimodalDataset(*sides, shuffle=False, pictures=pictures, masking=self._masking)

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


def _in_parts(items: list[int], activity: str | None) -> Iterator[list[int]]:
    """`LINES_AT_ONCE` at a time. activity: the title of a progress bar, if one is wanted."""
    parts = [items[start : start + LINES_AT_ONCE] for start in range(0, len(items), LINES_AT_ONCE)]
    if not activity or len(parts) < 2:
        yield from parts
        return
    with progress(activity, len(parts)) as advance:
        for part in parts:
            yield part
            advance(1)
