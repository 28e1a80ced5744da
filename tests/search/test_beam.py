"""Our beam search against fairseq's, on the same models."""

import pytest
import torch
from fairseq.models import FairseqDecoder, FairseqEncoder, FairseqEncoderDecoderModel
from torch.testing import assert_close

from mmt_plugin.errors import InputError
from mmt_plugin.modules.kernels.loops import Loop
from mmt_plugin.search import beam as search
from mmt_plugin.search.beam import BeamGenerator
from mmt_plugin.search.stock import LimitedGenerator
from mmt_plugin.text.length import LengthLimit
from tests.models.small import EOS, TARGET_WORDS, batch_of, dictionary, small_model, some_lines
from tests.toy import ARCHITECTURES, TRANSFORMERS

BATCH = batch_of(some_lines())
SETTINGS = {
    "defaults": {},
    "beam 1": {"beam_size": 1},
    "the widest beam": {"beam_size": TARGET_WORDS // 2, "limit": LengthLimit(0, 3)},
    "tight limits": {"min_len": 3, "limit": LengthLimit(1, 0)},
    "penalties": {"len_penalty": 0.3, "unk_penalty": -2.0, "temperature": 1.7},
    "unnormalised": {"beam_size": 2, "normalize_scores": False},
}


@pytest.fixture(params=["compiled", "plain", "as on a GPU"])
def each_path(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(Loop, "takes", lambda values: False)
    if request.param == "as on a GPU":
        monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda tensor: False))


def stock_generator(models, **settings):
    words = models[0].decoder.dictionary
    return LimitedGenerator(models, words, **{"beam_size": 5, "limit": LengthLimit(1, 4)} | settings)


def assert_as_stock(models, **settings):
    stock = stock_generator(models, **settings)
    assert BeamGenerator.can_replace(stock)
    expected = stock.generate(models, BATCH)
    stock.generate = None  # so that the work can't be handed over
    found = BeamGenerator(stock).generate(models, BATCH)
    names = ("tokens", "score", "positional_scores")
    ours, theirs = (
        [[[one[name] for name in names] for one in each] for each in side] for side in (found, expected)
    )
    assert_close(ours, theirs, atol=2e-5, rtol=1e-5)
    return found


def chatty(arch, **settings):
    """An untrained model whose hypotheses end at many different steps."""
    if arch.endswith("_transformer"):  # wide enough for the compiled layers
        settings |= {"decoder_embed_dim": 18, "decoder_ffn_embed_dim": 17}
    model = small_model(arch, torch.float32, **settings).eval().requires_grad_(False)
    if arch.endswith("_gru"):
        model.decoder.output_bias[EOS] += 1.5
    return model


@pytest.mark.fairseq_version
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("arch", ["doubly_attentive_gru", "selective_transformer"])
def test_the_same_n_best_lists(each_path, arch, settings):
    found = assert_as_stock([chatty(arch)], **settings)
    assert settings or len({len(one["tokens"]) for each in found for one in each}) > 1


@pytest.mark.parametrize("arch", ARCHITECTURES + TRANSFORMERS)
def test_every_architecture_alone_and_in_an_ensemble(each_processor, arch):
    assert_as_stock([chatty(arch)])
    assert_as_stock([chatty(arch), chatty("nmt_gru", decoder_hidden_size=16)], temperature=0.5)


def test_a_gpu_takes_no_step_past_the_last_learnt_position(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda tensor: False))
    monkeypatch.setattr(search, "GPU_STRETCH", 8)
    model = chatty("nmt_transformer", decoder_learned_pos=True)
    found = assert_as_stock([model], min_len=20, limit=LengthLimit(0, 200))
    assert len(found[0][0]["tokens"]) == 21


class Twins(FairseqEncoderDecoderModel):
    """Only the last word and the source's length count, and words come in pairs that it can't tell apart."""

    def __init__(self, words):
        super().__init__(FairseqEncoder(dictionary(words)), FairseqDecoder(dictionary(words)))
        kinds = torch.arange(words).where(torch.arange(words) < 4, torch.arange(words) // 2 + 2)
        table = torch.randn(7, words, words, generator=torch.Generator().manual_seed(0))
        table[:, :, EOS] += table.max() / 2
        self.table = table[:, kinds][:, :, kinds]
        self.encoder.forward = lambda src_tokens, src_lengths, **pictures: src_lengths
        self.encoder.reorder_encoder_out = lambda lengths, rows: lengths[rows]
        self.decoder.forward = lambda tokens, encoder_out: (
            self.table[encoder_out, tokens[:, -1]][:, None],
            None,
        )

    def start_search(self, inputs):
        self.lengths = inputs["src_lengths"]
        return self

    def step(self, last_tokens):
        return self.table[self.lengths, last_tokens]

    def reorder(self, rows):
        self.lengths = self.lengths[rows.flatten()]


@pytest.mark.parametrize("words", [20, 700])
@pytest.mark.parametrize("beam", [1, 2, 5])
def test_ties_fall_as_in_fairseq(each_path, words, beam):
    found = assert_as_stock([Twins(words)], beam_size=beam, min_len=2)
    assert beam == 1 or any(each[0]["score"] == each[1]["score"] for each in found)


def test_scores_that_are_not_numbers(each_path):
    model = Twins(20)
    model.table[:, 6] = torch.nan
    assert_as_stock([model])
    model.table[3] = torch.nan
    with pytest.raises(InputError, match="diverged"):
        BeamGenerator(stock_generator([model])).generate([model], BATCH)


@pytest.mark.parametrize("settings", [{"beam_size": 12}, {"no_repeat_ngram_size": 2}, {"min_len": 10**6}])
def test_what_ours_does_not_do_stays_with_fairseq(settings):
    assert not BeamGenerator.can_replace(stock_generator([chatty("nmt_gru")], **settings))


def test_a_decoder_with_its_own_forward_is_not_passed_over():
    model = chatty("nmt_gru")

    class Mute(type(model.decoder)):
        def forward(self, *arguments, **options):
            logits, extra = super().forward(*arguments, **options)
            return logits.index_fill(2, torch.tensor([EOS]), 100), extra

    model.decoder.__class__ = Mute
    found = BeamGenerator(stock_generator([model])).generate([model], BATCH)
    assert [len(each[0]["tokens"]) for each in found] == [2] * 5


@pytest.mark.parametrize("arch", ["doubly_attentive_gru", "nmt_transformer"])
@torch.no_grad()
def test_a_step_never_reads_from_the_device(arch, monkeypatch):
    model = chatty(arch, decoder_learned_pos=True)  # fairseq's sinusoids read a shape that is on the CPU
    inputs = {name: value for name, value in BATCH["net_input"].items() if name != "prev_output_tokens"}
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda tensor: False))
    running = search._Search(stock_generator([model]), [model.start_search(inputs)], [9] * 5, "cpu")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for name in ("tolist", "numpy", "cpu"):
            monkeypatch.setattr(torch.Tensor, name, None)
        for step in range(3):
            running._step(step)
    called = {event.name for event in profile.events() if not event.cpu_parent}
    assert "aten::topk" in called
    assert not called & {
        "aten::item",
        "aten::is_nonzero",
        "aten::nonzero",
        "aten::equal",
        "aten::masked_select",
    }
