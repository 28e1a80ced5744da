import gzip

import numpy as np
import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.inference.probe.contrast import Accuracy, Contrast
from mmt_plugin.inference.probe.contrastive_set import ContrastiveSet

FILES = {
    "src.en": ["A bat.", "A bat.", "A seal.", "A seal."],
    "correct.fr": ["Une batte.", "Une chauve-souris.", "Un sceau.", "Un phoque."],
    "incorrect.fr": ["Une chauve-souris.", "Une batte.", "Un phoque.", "Un sceau."],
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines))
    return folder


def test_files_as_they_are_published_or_saved(tmp_path, caplog):
    clean = ContrastiveSet.read(write(tmp_path / "en-fr", FILES), "en", "fr")
    assert [clean.sources, clean.correct, clean.incorrect] == list(FILES.values())
    (clean.folder / "src.en").rename(clean.folder / "SRC.EN.txt")
    (clean.folder / "correct.fr").unlink()
    saved = " \r\n".join(FILES["correct.fr"]) + "\r\n\r\n"
    (clean.folder / "correct.fr.gz").write_bytes(gzip.compress(saved.encode("utf-16")))
    assert (
        ContrastiveSet.read(tmp_path, "en_XX", "fr")
        == ContrastiveSet.read(clean.folder, "src", "tgt")
        == clean
    )
    assert not caplog.text
    with pytest.raises(InputError, match=r"has no correct\.de, only correct\.fr\.gz"):
        ContrastiveSet.read(clean.folder, "en", "de")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"correct.fr": ["French", *FILES["correct.fr"]]}, r"correct\.fr has 5 lines"),
        ({name: ["Title", *lines] for name, lines in FILES.items()}, "line 1: the next line"),
        ({name: lines[:3] for name, lines in FILES.items()}, "line 3: the next line"),
        ({"src.en": ["A bat.", "A seal."] * 2}, "line 1: the next line"),
        ({"incorrect.fr": ["Une batte.", " ", "Un phoque.", "Un sceau."]}, "line 2: blank"),
        ({"src.en": ["\r".join(FILES["src.en"])]}, "a carriage return"),
        ({"src.en": []}, "line 1: blank"),
    ],
)
def test_lines_out_of_step_are_refused(tmp_path, changed, message):
    with pytest.raises(InputError, match=message):
        ContrastiveSet.read(write(tmp_path, FILES | changed), "en", "fr")


def test_a_pair_whose_translations_are_not_swapped_is_named(tmp_path, caplog):
    ContrastiveSet.read(
        write(tmp_path, FILES | {"incorrect.fr": [*FILES["incorrect.fr"][:3], "Un seau."]}), "en", "fr"
    )
    assert "1 of the 2 pairs" in caplog.text and "line 3" in caplog.text


def test_a_tie_is_not_right():
    both, one, tied = [(-1, -2), (-3, -4)], [(-1, -2), (-2, -1)], [(-5, -5), (-5, -5)]
    found = Contrast("", both + one + tied + one).as_dict()
    assert (found["accuracy"], found["lines"], found["ties"]) == (50, 8, 2)
    assert (found["without_ties"]["accuracy"], found["without_ties"]["lines"]) == (200 / 3, 6)
    assert (Contrast("", tied).accuracy, Contrast("", tied).without_ties) == (0, None)


@pytest.mark.parametrize("shares", [(0.02, 0.88, 0.1), (0.25, 0.5, 0.25), (0, 0.05, 0.95)])
def test_the_interval_covers_the_true_accuracy(shares):
    samples = np.random.default_rng(0).choice(3, size=(600, 150), p=shares).tolist()
    found, true = list(map(Accuracy.of, samples)), 50 * shares[1] + 100 * shares[2]
    assert 0.93 < np.mean([each.low <= true <= each.high for each in found]) < 0.99
    assert all(each.low <= each.accuracy <= each.high for each in found)
