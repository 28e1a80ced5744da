"""fairseq's generator, with a length limit for each sentence.

fairseq derives one limit from a batch's longest source, so a translation would depend on its batch.
"""

from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.sequence_generator import SequenceGenerator, SequenceGeneratorWithAlignment
from torch import Tensor

from mmt_plugin.search.hypotheses import Hypotheses
from mmt_plugin.text.length import LengthLimit

LEARNT_LIMIT = -1  # as --max-len-b, stands for the checkpoint's own length limit


class LimitedGenerator(SequenceGenerator):
    """`limit` takes the place of `max_len_a` and `max_len_b`."""

    def __init__(self, *args: Any, limit: LengthLimit, **options: Any) -> None:
        super().__init__(*args, **options)
        self.limit = limit
        self._limits, self._shortest = torch.empty(0), 0
        self._search_step, self.search.step = self.search.step, self._step_within_limits

    def limits(self, sample: dict[str, Any]) -> list[int]:
        """The most tokens that each sentence of a batch may get, without the end-of-sentence token."""
        lengths = sample.get("unmasked_lengths", sample["net_input"]["src_lengths"]) - 1
        return [min(max(self.limit(n), self.min_len), self.max_len - 1) for n in lengths.tolist()]

    def _generate(self, sample: dict[str, Any], **options: Any) -> Hypotheses:
        # A sentence can't end before the tokens that are forced on it.
        forced = [options.get(name) for name in ("prefix_tokens", "constraints")]
        room = sum(tokens.shape[1] for tokens in forced if tokens is not None)
        limits = [limit + room if self.limit.ratio else limit for limit in self.limits(sample)]
        self.max_len_a, self.max_len_b, self._shortest = 0, max(limits), min(limits)
        self._limits = torch.tensor(limits, device=sample["net_input"]["src_tokens"].device)
        # Without "id", fairseq tells each step which rows of the batch are still running.
        return super()._generate({"net_input": sample["net_input"]}, **options)

    def _step_within_limits(
        self, step: int, scores: Tensor, totals: Tensor, tokens: Tensor, running: Tensor
    ) -> tuple[Tensor, ...]:
        """scores: sentences x beam x V; running: each sentence's row in the batch."""
        if step >= self._shortest and not self.match_source_len:
            ending = scores[:, :, self.eos].clone()
            scores.masked_fill_((self._limits[running] <= step)[:, None, None], -torch.inf)
            scores[:, :, self.eos] = ending
        return self._search_step(step, scores, totals, tokens, running)


class LimitedGeneratorWithAlignment(SequenceGeneratorWithAlignment, LimitedGenerator):
    """For --print-alignment."""


def generator_options(args: Any, learnt: LengthLimit) -> tuple[type[LimitedGenerator], dict[str, Any]]:
    """The class and the further arguments for fairseq's `build_generator`. args: its generation flags."""
    ratio = getattr(args, "max_len_a", 0)
    offset = getattr(args, "max_len_b", GenerationConfig.max_len_b if ratio else LEARNT_LIMIT)
    limit = learnt if offset == LEARNT_LIMIT else LengthLimit(ratio, offset)
    if alignment := getattr(args, "print_alignment", None):
        return LimitedGeneratorWithAlignment, {"limit": limit, "print_alignment": alignment}
    return LimitedGenerator, {"limit": limit}
