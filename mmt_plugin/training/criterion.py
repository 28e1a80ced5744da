"""The translation loss plus the weighted visual loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fairseq import utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.cross_entropy import CrossEntropyCriterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from omegaconf import II
from torch import Tensor

from mmt_plugin.errors import InputError

CRITERION_NAME = "multimodal_cross_entropy"
BIT = math.log(2)

Result = tuple[Tensor, int, dict[str, Any]]  # the loss, what it is divided by, and the entries for the log


class Objective(NamedTuple):
    """With a `consistency_weight`, a batch holds each line twice, in rows 2i and 2i + 1."""

    label_smoothing: float = 0.0
    consistency_weight: float = 0.0


PLAIN = Objective()


class Losses(NamedTuple):
    """A model's losses on one batch, in nats."""

    translation: Tensor  # summed over the target tokens, with label smoothing and the weighted divergence
    nll: Tensor  # the same without either
    divergence: Tensor | None = (
        None  # KL(p, q) + KL(q, p) between a line's two passes, summed over its tokens
    )
    visual: Tensor | None = None  # J, a mean over pairs of lines
    gates: Tensor | None = None  # for the log: each source token's mean gate, or 0 if it has no picture


@dataclass
class MultimodalCriterionConfig(FairseqDataclass):
    label_smoothing: float = field(
        default=0.0, metadata={"help": "label smoothing: the probability mass spread over all words"}
    )
    consistency_weight: float = field(
        default=0.0,
        metadata={"help": "weight of the divergence between two passes with different dropout (R-Drop)"},
    )
    visual_loss_weight: float = II("task.visual_loss_weight")
    sentence_avg: bool = II("optimization.sentence_avg")


# Checkpoints hold this class's name, and resuming compares it.
@register_criterion(CRITERION_NAME, dataclass=MultimodalCriterionConfig)
class MultimodalCrossEntropy(FairseqCriterion):
    """The loss a token plus `visual_loss_weight` times J. It logs `loss` and `nll_loss` in bits, and J."""

    def __init__(
        self,
        task: Any,
        label_smoothing: float = 0.0,
        consistency_weight: float = 0.0,
        visual_loss_weight: float = 1.0,
        sentence_avg: bool = False,
    ) -> None:
        super().__init__(task)
        if not 0 <= label_smoothing < 1:
            raise InputError(f"--label-smoothing is {label_smoothing}. It must be at least 0 and below 1.")
        if not 0 <= consistency_weight < math.inf:
            raise InputError(f"--consistency-weight is {consistency_weight}. It must be 0 or more.")
        self.objective = Objective(label_smoothing, consistency_weight)
        self.visual_loss_weight = visual_loss_weight
        self.sentence_avg = sentence_avg

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> Result:
        # Without dropout the two passes would be the same.
        objective = self.objective if model.training else self.objective._replace(consistency_weight=0.0)
        passes = 2 if objective.consistency_weight else 1
        losses: Losses = model.losses(model, _twice(sample) if passes == 2 else sample, objective)
        log = {"ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}
        size = log["nsentences" if self.sentence_avg else "ntokens"]
        sums = {"loss": losses.translation, "nll_loss": losses.nll, "consistency_loss": losses.divergence}
        log |= {name: value.detach() / passes for name, value in sums.items() if value is not None}
        log["sample_size"] = size
        if losses.gates is not None:
            log |= {"gate": losses.gates.sum(), "gated_tokens": losses.gates.count_nonzero()}
        return _plus_visual_loss(
            (losses.translation / passes, size, log), losses.visual, self.visual_loss_weight
        )

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        log_mean(logging_outputs, "loss", "sample_size", BIT)
        log_mean(logging_outputs, "nll_loss", "ntokens", BIT)
        log_mean(logging_outputs, "consistency_loss", "ntokens", BIT)
        log_mean(logging_outputs, "gate", "gated_tokens")
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def check_adds_visual_loss(criterion: FairseqCriterion) -> None:
    """Refuse a criterion that `with_visual_loss` is not known to suit."""
    suited = (MultimodalCrossEntropy, CrossEntropyCriterion, LabelSmoothedCrossEntropyCriterion)
    if not isinstance(criterion, suited):
        raise InputError(
            f"This model has a visual loss, which {type(criterion).__name__} can't train. Use a --criterion "
            "that is built on cross-entropy, or give --visual-loss-weight 0 to train without it."
        )


def with_visual_loss(criterion: FairseqCriterion, weight: float) -> Callable[[Any, dict[str, Any]], Result]:
    """Another criterion than ours, plus the "visual_loss" that a model returns beside its logits."""
    if isinstance(getattr(criterion, "module", criterion), MultimodalCrossEntropy):
        return criterion

    def call(model: Any, sample: dict[str, Any]) -> Result:
        outputs: list[Any] = []
        with model.register_forward_hook(lambda _, __, output: outputs.append(output)):
            result = criterion(model, sample)
        return _plus_visual_loss(result, visual_loss_in(outputs[0]) if outputs else None, weight)

    return call


def visual_loss_in(output: Any) -> Tensor | None:
    """output: a model's logits and what comes with them, which is not always a dictionary."""
    return output[1].get("visual_loss") if isinstance(output[1], dict) else None


def log_mean(logging_outputs: list[dict[str, Any]], name: str, counted_by: str, unit: float = 1.0) -> None:
    if logs := [log for log in logging_outputs if name in log]:
        count = float(sum(log[counted_by] for log in logs))
        metrics.log_scalar(name, sum(log[name] for log in logs) / max(count, 1) / unit, count, round=4)


def _twice(sample: dict[str, Any]) -> dict[str, Any]:
    inputs = {name: values.repeat_interleave(2, 0) for name, values in sample["net_input"].items()}
    return sample | {"net_input": inputs, "target": sample["target"].repeat_interleave(2, 0)}


def _plus_visual_loss(result: Result, visual: Tensor | None, weight: float) -> Result:
    if visual is None:
        return result
    loss, size, log = result
    loss = loss + weight * size * visual  # fairseq divides by the size
    if "nll_loss" in log:  # or the perplexity would be derived from the total
        log["loss"] = loss.detach().clone()
    return loss, size, log | {"visual_loss": size * visual.detach()}
