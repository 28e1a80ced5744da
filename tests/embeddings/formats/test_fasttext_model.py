import gzip
import zipfile
from pathlib import Path

import fasttext
import numpy as np
import pytest
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath

from mmt_plugin.embeddings.reading import read_vectors
from mmt_plugin.errors import InputError

NEW = Path(datapath("lee_fasttext_new.bin"))


@pytest.mark.parametrize(
    "name", ["lee_fasttext_new.bin", "crime-and-punishment.bin", "toy-model.bin", "toy-model-pretrained.bin"]
)
def test_same_numbers_as_fasttext(name):
    model = fasttext.load_model(datapath(name))
    words, vectors = read_vectors(datapath(name))
    assert words == model.words
    np.testing.assert_allclose(vectors, [model[word] for word in words], atol=1e-6)


@pytest.mark.parametrize("name", ["lee_fasttext.bin", "non_ascii_fasttext.bin"])
def test_old_models_give_the_same_numbers_as_gensim(name):
    expected = load_facebook_vectors(datapath(name))
    words, vectors = read_vectors(datapath(name))
    assert words == expected.index_to_key
    np.testing.assert_allclose(vectors, expected.vectors, atol=1e-6)


@pytest.mark.parametrize("stem", ["lee_fasttext", "pang_lee_polarity_fasttext"])
def test_old_model_and_classifier_agree_with_their_vec_files(stem):
    words, vectors = read_vectors(datapath(f"{stem}.bin"))
    printed_words, printed = read_vectors(datapath(f"{stem}.vec"))
    assert words == printed_words
    np.testing.assert_allclose(vectors, printed, atol=1e-4, rtol=1e-4)


def test_compressed_models(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(NEW.read_bytes()))
    with zipfile.ZipFile(tmp_path / "b", "w") as archive:
        archive.write(NEW, "model.bin")
    for name in "ab":
        np.testing.assert_array_equal(read_vectors(tmp_path / name)[1], read_vectors(NEW)[1])


@pytest.mark.parametrize("size", [6, 70, 5000, 60_000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_cut_short(tmp_path, size, pack):
    (tmp_path / "model").write_bytes(pack(NEW.read_bytes()[:size]))
    with pytest.raises(InputError, match="cut short"):
        read_vectors(tmp_path / "model")


def test_quantised_model_is_named(tmp_path):
    content = bytearray(NEW.read_bytes())
    content[84:92] = bytes(8)  # the size of the pruned index, which is -1 in a full model
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="quantised"):
        read_vectors(tmp_path / "model")


def test_unknown_words_from_subwords(mmt, tmp_path):
    (tmp_path / "dict").write_text("the\ngovernmentish\nit&apos;sß\n", encoding="utf-8")
    result = mmt(
        *(
            "embeddings",
            "prepare",
            "--vectors",
            NEW,
            "--dict",
            tmp_path / "dict",
            "--output",
            tmp_path / "out",
        ),
        *("--oov", "subword", "--debias", "none", "--norm", "keep"),
    )
    assert "character n-grams: 2" in result.stdout
    model = fasttext.load_model(str(NEW))
    rest = np.mean([model[word] for word in model.words if word != "the"], axis=0)
    expected = [rest, model["the"], model["governmentish"], model["it'sß"]]
    np.testing.assert_allclose(read_vectors(tmp_path / "out")[1], expected, atol=1e-5)


def test_word_too_short_for_an_ngram_gets_the_mean(mmt, tmp_path):
    content = bytearray(NEW.read_bytes())
    content[44] = 5  # the shortest n-gram
    (tmp_path / "model").write_bytes(content)
    (tmp_path / "dict").write_text("the\nqx\nqxz\n")
    files = ["--vectors", tmp_path / "model", "--dict", tmp_path / "dict", "--output", tmp_path / "out"]
    mmt("embeddings", "prepare", *files, "--oov", "subword", "--debias", "none")
    unknown, _, short, longer = read_vectors(tmp_path / "out")[1].tolist()
    assert short == unknown != longer
