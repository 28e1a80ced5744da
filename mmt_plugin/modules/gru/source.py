"""What an encoder hands to the decoder."""

from dataclasses import dataclass, fields, replace

from torch import Tensor


@dataclass(frozen=True)
class Source:
    """An encoded batch of sentences, with their pictures if the model reads them."""

    states: Tensor  # B x S x 2H, zero at padding
    mask: Tensor  # B x S, true at real tokens
    summary: Tensor  # B x 2H, from which the decoder's first state is made
    regions: Tensor | None = None  # B x L x C, zero for a line without a picture
    grounded: Tensor | None = None  # B x 2H, the sentence as its picture sees it
    grounding: Tensor | None = None  # B x S, the weight that the picture gives each word

    def select(self, sentences: Tensor) -> "Source":
        """These sentences, in this order."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self,
            **{name: part.index_select(0, sentences) for name, part in parts.items() if part is not None},
        )
