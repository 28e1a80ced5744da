from pathlib import Path

import pytest
from PIL import Image

from mmt_plugin.errors import InputError
from mmt_plugin.inference.input_lines import read_input


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("dog.jpg", "dog#2.jpg"):
        Image.new("RGB", (4, 4)).save(name)

    def run(content, **options):
        Path("input").write_bytes(content.encode())
        texts, pictures = read_input("input", **options)
        return [(text, picture and picture.name) for text, picture in zip(texts, pictures, strict=True)]

    return run


@pytest.mark.parametrize(
    ("line", "text", "picture"),
    [
        ("dog.jpg\ta dog", "a dog", "dog.jpg"),
        ('dog.jpg#0\t"a dog, here"\t', "a dog, here", "dog.jpg"),
        ("dog#2\ta dog", "a dog", "dog#2.jpg"),
        ("a dog\tdog#2.jpg", "a dog", "dog#2.jpg"),
        ("dog.jpg\tdog", "dog", "dog.jpg"),
        ("dog\tdog#2.jpg", "dog", "dog#2.jpg"),
        ("dog.jpg\tsee cat.jpg", "see cat.jpg", "dog.jpg"),
        ("see cat.jpg\tdog", "see cat.jpg", "dog.jpg"),
        ("dog.jpg\t", "", None),
    ],
)
def test_the_picture_is_in_either_column(read, line, text, picture):
    assert read(line) == [(text, picture)]
    assert read(line, needs_pictures=False) == [(text, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,image\na dog,dog.jpg", "line 2: no tab between"),
        ('"dog.jpg";"a dog"', "line 1: no tab between"),
        ("a dog\tdog.jpg\na cat cat.jpg\na dog\tdog.jpg", "line 2: no tab between"),
        ("1\ta dog\tdog.jpg\n2\ta dog\tdog.jpg", "line 1, 2: a column that is neither"),
        ("a dog\ra cat", "line 1: a carriage return"),
    ],
)
def test_other_columns_are_never_translated_as_words(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, needs_pictures=False)


@pytest.mark.parametrize("content", ["open dog.jpg\t", "open dog.jpg\na dog\na cat"])
def test_prose_may_end_in_a_pictures_name(read, content):
    assert read(content, needs_pictures=False)[0] == ("open dog.jpg", None)
