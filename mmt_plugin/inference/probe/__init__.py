"""Does a model use the picture? Translate a split with the right pictures, with wrong ones and with none."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmt_plugin.checkpoint.paths import Checkpoints
from mmt_plugin.data.dataset import MultimodalDataset
from mmt_plugin.data.pictures import StoredPictures
from mmt_plugin.data.splits import data_folders
from mmt_plugin.errors import InputError
from mmt_plugin.evaluation.comparison import Scorer
from mmt_plugin.evaluation.meteor import Meteor
from mmt_plugin.evaluation.metrics import default_tokenizer, tokenize_lines
from mmt_plugin.evaluation.mismatch import find_problems, refuse
from mmt_plugin.evaluation.settings import ProbeSettings
from mmt_plugin.evaluation.significance import randomisation_p_value
from mmt_plugin.files import PathLike
from mmt_plugin.inference.decoding import LoadedModel
from mmt_plugin.inference.probe.colors import HiddenColors
from mmt_plugin.inference.probe.findings import WHOLE_SOURCE, Condition, Findings, compare_runs
from mmt_plugin.inference.probe.keeping import TranslationFiles
from mmt_plugin.inference.probe.masks import choose_maskings
from mmt_plugin.inference.probe.references import read_references
from mmt_plugin.inference.probe.retrieval import retrieve
from mmt_plugin.inference.probe.shuffling import choices_of_pictures, distinct_pictures
from mmt_plugin.overwriting import guard_inputs
from mmt_plugin.progress import progress
from mmt_plugin.text.colors import COLORS
from mmt_plugin.text.languages import base_language
from mmt_plugin.text.masking import Masking

logger = logging.getLogger(__name__)


@guard_inputs()
def probe(
    data: PathLike,
    checkpoint: Checkpoints,
    *,
    split: str = "test",
    reference: PathLike | None = None,
    image_features: str | None = None,
    allow_missing_images: bool | None = None,
    output: PathLike | None = None,
    masks: Sequence[str] = (),
    shuffles: int = 5,
    trials: int = 1000,
    seed: int = 1,
    beam: int = 1,
    max_length: int | None = None,
    lenpen: float = 1.0,
    tokenize: str | None = None,
    lowercase: bool = False,
    force: bool = False,
    meteor: bool = False,
    meteor_jar: PathLike | None = None,
    device: str | torch.device | None = None,
    user_dir: PathLike | None = None,
) -> Findings:
    """Probe a checkpoint or an ensemble on one split of a binarised folder, as `mmt probe` does.

    reference: its translations; by default its own target side, where `<unk>` never matches.
    output: a folder in which to keep the translations of every mask and choice of pictures.
    masks: "colors", "words:FILE", "after:K" or "none"; each is probed besides the source of training.
    shuffles: how many times the pictures are swapped. trials: of the permutation test. seed: of both.
    max_length: of a translation, in tokens; by default the checkpoint's own limit. lenpen: fairseq's.
    tokenize, lowercase, force: as for `mmt score`. user_dir: the folder with the code of a model of your own.
    """
    settings: dict[str, Any] = {"beam": beam, "max_length": max_length, "lenpen": lenpen}
    settings |= {"shuffles": shuffles, "trials": trials, "seed": seed}
    ProbeSettings(**settings)  # making one checks them
    model = LoadedModel.read(checkpoint, user_dir, device)
    dataset = _load_split(model, data, split, image_features, allow_missing_images)
    # From here on the probe decides which pictures the lines get.
    stored, dataset.pictures = dataset.pictures, None
    assert stored is None or isinstance(stored, StoredPictures)
    references = read_references(model, dataset, split, reference, lowercase, force)
    tokenize = tokenize or default_tokenizer(references, model.record.target_language)
    tokenize_lines([], tokenize)  # a missing tokeniser is reported before anything is translated
    maskings = choose_maskings(model, dataset, [masks] if isinstance(masks, str) else masks)
    program = Meteor.load(model.record.target_language, meteor_jar) if meteor or meteor_jar else None

    retrieval, groups = None, np.arange(len(dataset))
    choices: Sequence[StoredPictures | None] = [None]  # right, each shuffle, none
    if stored:
        pictures = distinct_pictures(stored)
        if len(np.unique(pictures[pictures >= 0])) < 2:
            raise InputError(
                f"{stored.files[0].path} has fewer than two different pictures, so there are none to swap "
                "or to choose from. Probe a split with more."
            )
        if _retrieves(model):
            dataset.masking = model.record.masking
            retrieval = retrieve(model, dataset, stored, pictures)
        if model.network.translates_with_picture:
            choices = choices_of_pictures(stored, pictures, shuffles, seed)
            groups = np.where(pictures < 0, -1, stored.identities(stored.pictures))

    specs = [masking.spec if masking else WHOLE_SOURCE for masking in maskings]
    files = TranslationFiles(output, specs, max(1, len(choices) - 2)) if output else None
    colors = _hidden_colors(model, dataset, references, maskings)
    scorer = Scorer([references], tokenize, lowercase, program)
    test = functools.partial(randomisation_p_value, trials=trials, seed=seed, groups=groups)
    conditions: list[Condition] = []
    with progress("Translating", len(maskings) * len(choices) * len(dataset)) as advance:
        for spec, (masking, hidden) in zip(specs, maskings.items(), strict=True):
            runs = []
            for choice in choices:
                dataset.masking, dataset.pictures = masking, choice
                runs.append(_translate(model, dataset, beam, max_length, lenpen, advance))
            if reference is not None and dataset.tgt is None and not conditions:
                names = "the model's output", str(reference)
                refuse(find_problems(runs[0], references, names, lowercase), force)
            scores = scorer.scores(runs)
            outcomes = compare_runs(runs, scores, test, colors.get(masking))
            conditions.append(Condition(spec, hidden, *outcomes, colors[masking].count if colors else None))
    if files:
        files.write(conditions)
    return Findings(
        architecture=model.architecture,
        split=split,
        sentences=len(dataset),
        trains_with_picture=any(record.features for record in model.records.values()),
        translates_with_picture=model.network.translates_with_picture,
        conditions=conditions,
        retrieval=retrieval,
        signatures={metric: score.signature for metric, score in scores[0].items()},
        settings=settings,
    )


def _hidden_colors(
    model: LoadedModel, dataset: MultimodalDataset, references: list[str], maskings: Iterable[Masking | None]
) -> dict[Masking | None, HiddenColors]:
    """For each masking, or for none if a language has no list of colours."""
    languages = base_language(model.record.source_language), base_language(model.record.target_language)
    if not COLORS.keys() >= set(languages):
        return {}
    sources = [dataset.source_tokens(line) for line in range(len(dataset))]
    return {masking: HiddenColors(sources, references, masking, languages) for masking in maskings}


def _retrieves(model: LoadedModel) -> bool:
    """The members of an ensemble have no space in common."""
    return len(model.networks) == 1 and model.network.offers("picture_scores")


def _load_split(
    model: LoadedModel,
    data: PathLike,
    split: str,
    image_features: str | None,
    allow_missing_images: bool | None,
) -> MultimodalDataset:
    record = model.record
    if allow_missing_images is None:
        allow_missing_images = (
            model.allows_missing_images if model.needed_features else record.allow_missing_images
        )
    cfg = model.task_config(
        data=os.fspath(data), image_features=image_features, allow_missing_images=allow_missing_images
    )
    task = model.task.setup_task(cfg)
    record.check_dictionaries(task.source_dictionary, task.target_dictionary, next(iter(model.records)), data)
    specs = model.needed_features
    if not specs and record.features and _retrieves(model):
        usual = Path(data, f"{split}.features.h5")
        if image_features or usual.exists():
            specs = [record.features]
        else:
            logger.warning(
                f"Picture retrieval is left out: there is no {usual}. Make it, or give --image-features."
            )
    dataset = data_folders(cfg)[0].load(split, False, task.source_dictionary, task.target_dictionary, specs)
    if not len(dataset):
        raise InputError(f"The split `{split}` in {data} is empty. Give another --split.")
    return dataset


def _translate(
    model: LoadedModel,
    dataset: MultimodalDataset,
    beam: int,
    max_length: int | None,
    lenpen: float,
    advance: Callable[[float], None],
) -> list[str]:
    translations = [""] * len(dataset)
    for found in model.decode(dataset, beam, max_length, lenpen=lenpen):
        translations[found.line] = model.as_words(model.target_tokens(found.tokens))
        advance(1)
    return translations
