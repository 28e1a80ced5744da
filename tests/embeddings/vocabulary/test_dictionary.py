import pytest

from mmt_plugin.embeddings.vocabulary.dictionary import Dictionary, read_dictionary
from mmt_plugin.errors import InputError


@pytest.mark.parametrize(
    ("content", "words", "counts"),
    [
        ("a 5\n7 3\n\xa0 1\nmadeupword0000 0\n", ["a", "7", "\xa0"], [5, 3, 1]),
        ("\ufeffa\t5\r\n\r\nb  3 \r\n", ["a", "b"], [5, 3]),
        ("<unk> 9 #fairseq:overwrite\na 5\nb 1\na 2\n", ["a", "b"], [7, 1]),
        ("a 5\rb 3\r", ["a", "b"], [5, 3]),
        ("cat -1\ndog -1\n", ["cat", "dog"], None),
        ("cat 5\n-1 -1\ndog +2\n", ["cat", "-1", "dog"], [5, 0, 2]),
        ("a 0\nb 0\n", ["a", "b"], None),
        ("a\n7\nroute 66\nnew york\na\n", ["a", "7", "route 66", "new york"], None),
        ("<unk>\t0\n▁a\t-0\ns\t-3.5\n", ["▁a", "s"], None),
    ],
)
def test_layouts(tmp_path, content, words, counts):
    (tmp_path / "dict").write_bytes(content.encode())
    assert read_dictionary(tmp_path / "dict") == Dictionary(words, counts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nmadeupword0000 0\n", "holds no words"),
        ("a 5\nb\nc 3\n", "line 2: expected a word and its count"),
        ("2 20\na" + " 0.5" * 20, "line 2: this is a sentence or a vector"),
    ],
)
def test_faults(tmp_path, content, message):
    (tmp_path / "dict").write_text(content)
    with pytest.raises(InputError, match=message):
        read_dictionary(tmp_path / "dict")
