import h5py
import numpy as np
import pytest
from fairseq.binarizer import FileBinarizer, VocabularyDatasetBinarizer
from fairseq.data import Dictionary

from mmt_plugin.data.splits import DataFolder
from mmt_plugin.errors import InputError
from mmt_plugin.features.origin import Origin
from mmt_plugin.features.spec import FeatureSpec
from mmt_plugin.tasks.config import MultimodalTranslationConfig

EN, DE = "a b c\nd e\nf\n", "x\ny y\nz\n"


@pytest.fixture
def load(tmp_path):
    """Binarise two texts as fairseq-preprocess does, and load them, with features if there are `lengths`."""

    def run(english, german, lengths=None):
        words = Dictionary()
        for word in [*"abcdefxyz", "\ufeffa", "\ufeffx"]:
            words.add_symbol(word)
        for language, text in (("en", english), ("de", german)):
            (tmp_path / language).write_bytes(text.encode())
            prefix, binarizer = str(tmp_path / f"train.en-de.{language}"), VocabularyDatasetBinarizer(words)
            FileBinarizer.multiprocess_dataset(
                str(tmp_path / language), "mmap", binarizer, prefix, len(words)
            )
        with h5py.File(tmp_path / "train.features.h5", "w") as file:
            file["global"] = np.ones((3, 2))
            if lengths:
                file["lengths"] = lengths
        cfg = MultimodalTranslationConfig(source_lang="en", target_lang="de", dataset_impl="mmap")
        cfg.required_seq_len_multiple = 1
        specs = [] if lengths is None else [FeatureSpec("global", (2,), None, Origin())]
        return DataFolder(str(tmp_path), cfg).load("train", False, words, words, specs)

    return run


@pytest.mark.parametrize(
    ("english", "german", "lengths", "message"),
    [
        ("\ufeff" + EN, DE, None, "`en` text .* BOM"),
        (EN, "\ufeff" + DE, None, "`de` text .* BOM"),
        ("\ufeff " + EN, DE, [3, 2, 1], "Only line 1 .* BOM"),
        (EN + "\n", DE, None, r"4 lines in `en` \(a blank last line .* Delete the blank"),
        (EN + "\n", DE + "\n", [3, 2, 1], "blank last line"),
        (EN + " \n", DE + "\n", [], "blank last line"),
        (EN.replace("d ", "d\r"), DE, None, "4 lines in `en` and 3 lines in `de`.* carriage return"),
        (EN.replace("d ", "d\r"), DE + "\n", None, "do not pair.* carriage return"),
        (EN.replace("d ", "d\r"), DE.replace("y ", "y\r"), [3, 2, 1], "cut at line 2.* carriage return"),
        (EN.replace("\n", "\r\r\n"), DE.replace("\n", "\r\r\n"), [3, 2, 1], "carriage return"),
        (EN.replace("d ", "d\r"), DE.replace("y ", "y\r"), [], "carriage return"),
        (EN, DE, [1, 2, 3], "made for another split"),
        (EN + "a\n", DE + "x\n", [3, 2, 1], "has features for 3 lines"),
    ],
)
def test_what_spoilt_the_text_is_named(load, english, german, lengths, message):
    with pytest.raises(InputError, match=message):
        load(english, german, lengths)


@pytest.mark.parametrize("german", [DE, DE.replace("\n", "\r\n"), "\n\n\n", "x\n\nz"])
def test_crlf_blank_lines_inside_and_absent_references_are_harmless(load, german):
    assert load(EN, german, [3, 2, 1]).src_sizes.tolist() == [4, 3, 2]
