"""A checkpoint's model on a device, searching as `fairseq-generate` does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from fairseq import utils
from fairseq.dataclass.configs import GenerationConfig
from fairseq.tasks import TASK_DATACLASS_REGISTRY
from omegaconf.errors import OmegaConfBaseException
from torch import Tensor

from mmt_plugin.checkpoint.reading import Checkpoint
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import Indices
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.settings import SearchSettings
from mmt_plugin.models.interface import MultimodalModel, interface_of
from mmt_plugin.search.beam import LEARNT_LIMIT
from mmt_plugin.tasks.multimodal_translation import TASK_NAME, MultimodalTranslationTask
from mmt_plugin.text.subwords import join_subwords

BATCH_SIZE = 128  # fairseq-generate's, for our models
BATCH_TOKENS = 16_384


@dataclass(frozen=True)
class Hypothesis:
    """A line's best translation. It includes the end-of-sentence token."""

    line: int
    tokens: Tensor  # T
    score: float  # the mean log-probability of a token, in base e


class LoadedModel:
    """A model that is ready to decode, with its checkpoint's record."""

    def __init__(self, checkpoint: Checkpoint, device: str | torch.device | None = None) -> None:
        self.record, self.architecture = checkpoint.record, checkpoint.architecture
        checkpoint_interface(checkpoint)
        record = self.record
        self.task = MultimodalTranslationTask(
            self.task_config(), record.source_dictionary, record.target_dictionary
        )
        self.task.job.record = record
        try:
            # Building draws random weights, which must not move the caller's generator.
            with torch.random.fork_rng(devices=[]):
                self.network = self.task.build_model(checkpoint.model_settings, from_checkpoint=True)
            self.network.load_state_dict(dict(checkpoint.weights))
        except (RuntimeError, OmegaConfBaseException) as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"{checkpoint.path} does not fit the present code of {self.architecture} ({reason}). "
                "Use the release or the --user-dir that wrote it."
            ) from None
        self.network.eval().requires_grad_(False)
        self._move_to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.subword_kind, self.needed_features = record.subword_kind, self.task.job.needed_features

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

    def decode(self, dataset: MultimodalDataset, beam: int, max_length: int | None) -> Iterator[Hypothesis]:
        """Every line's translation, in the order of their batches."""
        SearchSettings(beam, max_length)  # refuses bad values
        if (longest := int(dataset.src_sizes.max())) > (limit := self.network.encoder.max_positions()):
            raise InputError(
                f"A line has {longest:,} tokens, and this model reads {limit:,}. Give one sentence a line."
            )
        search = GenerationConfig(beam=beam, max_len_b=max_length or LEARNT_LIMIT)
        generator = self.task.build_generator([self.network], search)
        for lines in batches(dataset, max(1, min(BATCH_SIZE, 5 * BATCH_SIZE // beam))):
            batch = self.collate(dataset, lines)
            found = self.task.inference_step(generator, [self.network], batch)
            for line, (best, *_) in zip(batch["id"].tolist(), found, strict=True):
                yield Hypothesis(line, best["tokens"].cpu(), float(best["score"]))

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

    def _move_to(self, device: str | torch.device) -> None:
        try:
            self.device = torch.device(device)
            next(self.network.to(self.device).parameters()).sum().item()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).partition("\n")[0][:200]
            raise InputError(f"The model can't run on {device} ({reason}). Try --device cpu.") from None


def checkpoint_interface(checkpoint: Checkpoint) -> type[MultimodalModel]:
    try:
        return interface_of(checkpoint.architecture)
    except InputError as error:
        raise InputError(f"{checkpoint.path}: {error}") from None


def batches(dataset: MultimodalDataset, size: int) -> list[Indices]:
    """All lines, in runs of similar length. A very long line gets few others to pad."""
    tokens = max(BATCH_TOKENS, int(dataset.num_tokens_vec(dataset.ordered_indices()).max()))
    return dataset.batch_by_size(dataset.ordered_indices(), max_tokens=tokens, max_sentences=size)
