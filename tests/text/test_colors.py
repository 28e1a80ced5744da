import pytest

from mmt_plugin.text.colors import COLORS, colors_named


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "A grey-haired, bored man in Navy.", "gray blue"),
        ("de", "Weißem hellblaue lilafarbenen gru\u0308n Brot Oliven", "white blue purple green"),
        ("de", "rot @-@ weiß, blaugrünes schwarzweißer goldgelb", "red white blue green black white yellow"),
        ("fr", "d&apos; orange blanches, bleu clair, marron brune verre", "orange white blue brown brown"),
        ("cs", "v červeném, modří psi, s bílými, tmavomodrou černoch zelenina", "red blue white blue"),
        ("cs", "žlutomodré červeno-bílém oblečená zeleně", "yellow blue red white green"),
    ],
)
def test_any_inflection_names_its_colour(language, text, expected):
    assert sorted(colors_named(text, language).elements()) == sorted(expected.split())


def test_the_masks_that_checkpoints_record_keep_their_words():
    assert [len(COLORS[language]) for language in ("en", "de", "fr")] == [44, 2837, 83]
