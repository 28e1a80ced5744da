"""One checkpoint's model or an ensemble on a device, searching and scoring as `fairseq-generate` does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fairseq import utils
from fairseq.dataclass.configs import GenerationConfig
from fairseq.tasks import TASK_DATACLASS_REGISTRY
from omegaconf.errors import OmegaConfBaseException
from torch import Tensor

from mmt_plugin.checkpoint.paths import Checkpoints, checkpoint_paths
from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.checkpoint.record import Record
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import Indices
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.settings import SearchSettings
from mmt_plugin.files import PathLike
from mmt_plugin.models.interface import MultimodalModel, interface_of
from mmt_plugin.search.stock import LEARNT_LIMIT
from mmt_plugin.tasks.multimodal_translation import TASK_NAME, MultimodalTranslationTask
from mmt_plugin.text.subwords import join_subwords

BATCH_SIZE = 128  # fairseq-generate's, for our models
BATCH_TOKENS = 16_384
MAX_SCORED_TOKENS = 1024  # of a translation, whose logits are all in memory at once


@dataclass(frozen=True)
class Hypothesis:
    """A translation of a line. It includes the end-of-sentence token."""

    line: int
    tokens: Tensor  # T
    score: float  # the mean log-probability of a token, in base e


class LoadedModel:
    """A model that is ready to decode, or several as an ensemble. `record` is what their checkpoints share.

    mask_source: if it is given, an ensemble's members may have been trained with different masks.
    """

    def __init__(
        self, checkpoint: Checkpoint, device: str | torch.device | None = None, mask_source: str | None = None
    ) -> None:
        self.record = record = checkpoint.record
        self.task = MultimodalTranslationTask(
            self.task_config(mask_source=mask_source), record.source_dictionary, record.target_dictionary
        )
        self.needed_features = self.task.job.needed_features
        self.records: dict[str, Record] = {}  # by path
        self.networks: list[Any] = []
        self._architectures: list[str] = []
        self._device_name = device or ("cuda" if torch.cuda.is_available() else "cpu")
        self._add(checkpoint)

    @classmethod
    def read(
        cls,
        checkpoints: Checkpoints,
        user_dir: PathLike | None = None,
        device: str | torch.device | None = None,
        mask_source: str | None = None,
    ) -> "LoadedModel":
        members = (Checkpoint.read(path, user_dir) for path in checkpoint_paths(checkpoints))
        model = cls(next(members), device, mask_source)
        for member in members:
            model._refuse_unlike(member)
            model._add(member)
        return model

    @property
    def architecture(self) -> str:
        return " + ".join(self._architectures)

    @property
    def network(self) -> Any:
        """The member whose attention is shown: the first that reads pictures, or else the first."""
        return max(self.networks, key=lambda network: network.translates_with_picture)

    @property
    def allows_missing_images(self) -> bool:
        """Whether all members that read pictures were trained with --allow-missing-images."""
        return self.task.cfg.allow_missing_images

    @property
    def longest_scored(self) -> int:
        """The most tokens of a translation that `score` takes, without its end mark."""
        return min(MAX_SCORED_TOKENS, *(network.decoder.max_positions() for network in self.networks)) - 1

    def task_config(self, **flags: Any) -> Any:
        """The task's flags for this model's languages, outside any run of fairseq's."""
        return TASK_DATACLASS_REGISTRY[TASK_NAME](
            source_lang=self.record.source_language,
            target_lang=self.record.target_language,
            train_subset="",
            dataset_impl=None,
            required_seq_len_multiple=1,
            **flags,
        )

    def decode(
        self,
        dataset: MultimodalDataset,
        beam: int,
        max_length: int | None,
        nbest: int = 1,
        lenpen: float = 1.0,
    ) -> Iterator[Hypothesis]:
        """Every line's `nbest` translations, best first. Lines come in the order of their batches."""
        SearchSettings(beam, max_length)  # refuses bad values
        self._check_lengths(dataset)
        search = GenerationConfig(beam=beam, max_len_b=max_length or LEARNT_LIMIT, lenpen=lenpen)
        generator = self.task.build_generator(self.networks, search)
        for lines in batches(dataset, max(1, min(BATCH_SIZE, 5 * BATCH_SIZE // beam))):
            batch = self.collate(dataset, lines)
            found = self.task.inference_step(generator, self.networks, batch)
            for line, ranked in zip(batch["id"].tolist(), found, strict=True):
                yield from (Hypothesis(line, h["tokens"].cpu(), float(h["score"])) for h in ranked[:nbest])

    def score(self, dataset: MultimodalDataset) -> Iterator[float]:
        """The mean log-probability of a token of each line's target side, in base e.

        Each line is a batch of its own. In a shared one its last digits would depend on the others, and so
        would the winner between two close scores.
        """
        self._check_lengths(dataset)
        scorer = self.task.build_generator(self.networks, GenerationConfig(score_reference=True))
        for line in range(len(dataset)):
            batch = self.collate(dataset, np.array([line]))
            yield float(self.task.inference_step(scorer, self.networks, batch)[0][0]["score"])

    def collate(self, dataset: MultimodalDataset, lines: Indices) -> dict[str, Any]:
        """One batch, on the model's device."""
        batch = dataset.collater([dataset[line] for line in lines.tolist()])
        return utils.apply_to_sample(lambda tensor: tensor.to(self.device), batch)

    def target_tokens(self, tokens: Tensor) -> list[str]:
        """A target sentence without its end mark."""
        return [self.record.target_dictionary[token] for token in tokens[:-1].tolist()]

    def printed(self, tokens: list[str]) -> list[str]:
        """A weak model may write `<s>`, which fairseq-generate and validation leave out."""
        return [token for token in tokens if token != self.record.target_dictionary.bos_word]

    def as_words(self, tokens: list[str]) -> str:
        """Tokenised text with subwords joined: the form that is scored."""
        line = " ".join(self.printed(tokens))
        return join_subwords(line, self.subword_kind) if self.subword_kind else line

    def _refuse_unlike(self, member: Checkpoint) -> None:
        ours, theirs = self.record, member.record
        difference = ours.dictionary_difference(theirs.source_dictionary, theirs.target_dictionary)
        # A joined dictionary is the same in both directions.
        if (ours.source_language, ours.target_language) != (theirs.source_language, theirs.target_language):
            difference = f"the latter translates {theirs.source_language} into {theirs.target_language}"
        if difference:
            raise InputError(
                f"{next(iter(self.records))} and {member.path} can't be an ensemble: {difference}. "
                "Give models that were trained on one data folder."
            )

    def _add(self, checkpoint: Checkpoint) -> None:
        checkpoint_interface(checkpoint)
        self.task.job.add_record(checkpoint.record, checkpoint.path)
        try:
            # Building draws random weights, which must not move the caller's generator.
            with torch.random.fork_rng(devices=[]):
                network = self.task.build_model(checkpoint.model_settings, from_checkpoint=True)
            network.load_state_dict(dict(checkpoint.weights))
        except (RuntimeError, OmegaConfBaseException) as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"{checkpoint.path} does not fit the present code of {checkpoint.architecture} ({reason}). "
                "Use the release or the --user-dir that wrote it."
            ) from None
        try:
            self.device = torch.device(self._device_name)
            next(network.to(self.device).parameters()).sum().item()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).partition("\n")[0][:200]
            raise InputError(
                f"The model can't run on {self._device_name} ({reason}). Try --device cpu."
            ) from None
        self.networks.append(network.eval().requires_grad_(False))
        self._architectures.append(checkpoint.architecture)
        self.record = self.records[checkpoint.path] = self.task.job.record
        self.subword_kind = self.record.subword_kind

    def _check_lengths(self, dataset: MultimodalDataset) -> None:
        limit = min(network.encoder.max_positions() for network in self.networks)
        if (longest := int(dataset.src_sizes.max())) > limit:
            raise InputError(
                f"A line has {longest:,} tokens, and this model reads {limit:,}. Give one sentence a line."
            )


def checkpoint_interface(checkpoint: Checkpoint) -> type[MultimodalModel]:
    try:
        return interface_of(checkpoint.architecture)
    except InputError as error:
        raise InputError(f"{checkpoint.path}: {error}") from None


def batches(dataset: MultimodalDataset, size: int) -> list[Indices]:
    """All lines, in runs of similar length. A very long line gets few others to pad."""
    tokens = max(BATCH_TOKENS, int(dataset.num_tokens_vec(dataset.ordered_indices()).max()))
    return dataset.batch_by_size(dataset.ordered_indices(), max_tokens=tokens, max_sentences=size)
