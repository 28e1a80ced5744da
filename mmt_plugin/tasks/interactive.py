"""`fairseq-interactive` with `text<TAB>picture` lines.

That program hands a task the lines, then their tokens, and at last batches of nothing but tokens and
lengths. So the pictures are split off in the first step, queued as each batch is collated, and put back when
it is decoded.
"""

import logging
import sys
from collections import deque
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from mmt_plugin.compat.config import whole_config
from mmt_plugin.compat.interactive import read_input_as_other_files
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.picture_files import ComputedPictures, FeatureMaker, PictureFinder
from mmt_plugin.errors import InputError
from mmt_plugin.features.extract.pictures import UnusablePictureError, open_picture
from mmt_plugin.features.lists import is_picture_name, refuse_control_characters
from mmt_plugin.tasks.decoding import Decoding
from mmt_plugin.text.tokenizing import TokenizedText

logger = logging.getLogger(__name__)


class _QueuingDataset(MultimodalDataset):
    """Leaves each whole batch in `queue`."""

    queue: deque[dict[str, Any]]

    def collater(self, samples: list[dict[str, Any]], pad_to_length: Any = None) -> dict[str, Any]:
        batch = super().collater(samples, pad_to_length)
        if batch:
            self.queue.append(batch)
        return batch

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return False  # or the task would keep every buffer's features


class InteractiveTask(TranslationTask):
    """The part of the task that reads typed lines."""

    job: Decoding

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        read_input_as_other_files()
        self._lines_read = 0
        self._line_pictures: list[Path | None] = []
        self._queue: deque[dict[str, Any]] = deque()

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        run = whole_config(self.cfg)
        if run and run.generation.constraints and self.job.needed_features:
            raise InputError("--constraints takes the tab that a picture needs. Leave it out for this model.")
        source = run.interactive.input if run else "-"
        # A slip at the keyboard should not end the session.
        lenient = self.cfg.allow_missing_images or (source == "-" and sys.stdin.isatty())
        finder = PictureFinder(".", *([] if source == "-" else [Path(source).parent]))
        name = "standard input" if source == "-" else source
        places = [f"{name}, line {self._lines_read + number}" for number in range(1, len(lines) + 1)]
        refuse_control_characters(lines, name, self._lines_read + 1)
        self._lines_read += len(lines)
        parts = [self._read_line(*line, finder, lenient) for line in zip(lines, places, strict=True)]
        self._line_pictures = [picture for _, picture in parts]
        texts = [encode_fn(text) for text, _ in parts]
        if not (run and run.bpe):
            texts = [" ".join(self._words.encode(text)) for text in texts]
        tokens, lengths = super().get_interactive_tokens_and_lengths(texts, str)
        limit = self.cfg.max_source_positions
        for place, length in zip(places, lengths, strict=True):
            if length > limit and not (run and run.dataset.skip_invalid_size_inputs_valid_test):
                raise InputError(
                    f"{place}: {length:,} tokens, over the limit of {limit:,}. "
                    "Give one sentence a line, or raise --max-source-positions."
                )
        return tokens, lengths

    def build_dataset_for_inference(
        self, src_tokens: list[Tensor], src_lengths: list[int], constraints: Tensor | None = None
    ) -> MultimodalDataset:
        pictures, self._line_pictures = self._line_pictures, []
        if self.job.needed_features and len(pictures) != len(src_tokens):
            raise InputError(
                "This model needs pictures. Use mmt_plugin.load(checkpoint).translate(text, image)."
            )
        dataset = _QueuingDataset(
            src_tokens,
            src_lengths,
            self.source_dictionary,
            tgt_dict=self.target_dictionary,
            constraints=constraints,
            shuffle=False,
            pictures=ComputedPictures(pictures, self._feature_maker) if self.job.needed_features else None,
            masking=self.job.masking,
        )
        dataset.queue = self._queue
        return dataset

    def inference_step(
        self, generator: Any, models: list[Any], sample: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if self._queue:
            tokens = sample["net_input"]["src_tokens"]
            sample = utils.apply_to_sample(lambda values: values.to(tokens.device), self._queue.popleft())
            if not torch.equal(sample["net_input"]["src_tokens"], tokens):
                raise RuntimeError("batches were not decoded in the order in which they were collated")
        return super().inference_step(generator, models, sample, *args, **kwargs)

    @cached_property
    def _words(self) -> TokenizedText:
        return TokenizedText(self.job.record.preprocessing)

    @cached_property
    def _feature_maker(self) -> FeatureMaker:
        run = whole_config(self.cfg)
        on_gpu = torch.cuda.is_available() and not (run and run.common.cpu)
        return FeatureMaker(self.job.needed_features, self.cfg.weights, "cuda" if on_gpu else "cpu")

    def _read_line(
        self, line: str, place: str, finder: PictureFinder, lenient: bool
    ) -> tuple[str, Path | None]:
        line = line.removeprefix("\ufeff")
        if is_picture_name(line) and len(line.split()) == 1:
            return "", None  # an empty sentence, whose tab fairseq has stripped
        text, name = finder.split(line, has_picture=bool(self.job.needed_features) and not lenient)
        if not self.job.needed_features or not text.strip():
            return text, None
        problem = "no picture. Write the sentence, a tab and the picture's path."
        if name:
            try:
                open_picture(path := finder.find(name), draft=True)
                return text, path
            except UnusablePictureError as error:
                problem = str(error)
        if not lenient:
            raise InputError(f"{place}: {problem} --allow-missing-images translates such lines without one.")
        logger.warning(f"{place}: {problem} Translating it without one.")
        return text, None
