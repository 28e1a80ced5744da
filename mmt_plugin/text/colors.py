"""Colour words with their inflections, in lower case, and the colours that they name.

The lists are this project's own. A checkpoint knows `--mask-source colors` by its words, so one more word
in a language makes another mask, with which no run can resume.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import product

# A colour's words in English, its stems in German, its masculine forms in French and in Czech.
# Translators choose freely among shades, so a shade counts as its colour.
_TABLE = {
    "beige": ("beige khaki tan", "beige khaki", "beige kaki", "béžový khaki"),
    "black": ("black", "schwarz", "noir", "černý"),
    "blond": ("blond blonde", "blond", "blond", "blond blonďatý plavý"),
    "blue": ("blue bluish indigo navy", "blau bläulich", "bleu bleuâtre indigo", "modrý modravý namodralý"),
    "brown": ("brown brownish", "braun bräunlich", "brun brunâtre marron", "hnědý hnědavý nahnědlý"),
    "gold": ("gold golden", "gold golden", "doré", "zlatý zlatavý"),
    "gray": ("gray grayish grey greyish", "grau gräulich", "gris grisâtre", "šedý šedivý šedavý našedlý"),
    "green": ("green greenish", "grün grünlich oliv", "vert verdâtre", "zelený zelenavý nazelenalý"),
    "orange": ("orange", "orange", "orange orangé", "oranžový"),
    "pink": ("magenta pink pinkish", "magenta pink rosa", "fuchsia magenta rose", "růžový narůžovělý"),
    "purple": (
        "lavender lilac mauve purple purplish violet",
        "lila purpur purpurn violett",
        "lilas mauve pourpre violet",
        "fialový nachový purpurový",
    ),
    "red": (
        "burgundy crimson maroon red reddish scarlet",
        "rot rötlich",
        "bordeaux rouge rougeâtre roux",
        "červený načervenalý rudý vínový zrzavý",
    ),
    "silver": ("silver", "silber silbern", "argenté", "stříbrný stříbřitý"),
    "turquoise": ("cyan teal turquoise", "türkis", "turquoise", "tyrkysový"),
    "white": ("white whitish", "weiss weiß weißlich", "blanc", "bílý bělavý"),
    "yellow": ("yellow yellowish", "gelb gelblich", "jaune jaunâtre", "žlutý žlutavý nažloutlý"),
    "black white": ("", "schwarzweiß", "", "černobílý"),
}

_GERMAN_SHADES = ("blass", "dunkel", "gold", "hell", "himmel", "knall", "marine", "neon", "oliv", "wein")
_GERMAN_FRUITS = ("olive", "oliven")  # which the rules would take for inflections

_FRENCH_IRREGULAR = {
    "blanc": "blancs blanche blanches",
    "gris": "grise grises",
    "marron": "marrons",
    "kaki": "kakis",
    "roux": "rousse rousses",
    "violet": "violets violette violettes",
    **dict.fromkeys(("bordeaux", "fuchsia", "indigo", "lilas", "magenta"), ""),
}

_CZECH_SHADES = ("", "bledě", "světle", "tmavě", "tmavo")
# The last two make the adverb and the first part of a compound: červeně, červeno-bílý.
_CZECH_ENDINGS = ("ý", "á", "é", "í", "ou", "ého", "ému", "ém", "ým", "ých", "ými", "ýma", "ě", "o")
_CZECH_IRREGULAR = {"bílý": "bíle", "černobílý": "černobíle", "modrý": "modří modře"}


def _german(stem: str) -> Iterator[str]:
    words = [stem, f"{stem}farben", f"{stem}farbig", *(shade + stem for shade in _GERMAN_SHADES)]
    yield from words
    for word, ending in product(words, ("e", "em", "en", "er", "es")):
        if word.endswith(("orange", "beige", "lila", "rosa")):
            yield f"{word}n{ending}"  # orangenen, lilanen
        if (form := word.removesuffix("e") + ending) not in _GERMAN_FRUITS:
            yield form


def _french(word: str) -> list[str]:
    if word in _FRENCH_IRREGULAR:
        return [word, *_FRENCH_IRREGULAR[word].split()]
    return [word + ending for ending in (("", "s") if word.endswith("e") else ("", "e", "s", "es"))]


def _czech(word: str) -> list[str]:
    forms = [word[:-1] + ending for ending in _CZECH_ENDINGS] if word.endswith("ý") else [word]
    return list(map("".join, product(_CZECH_SHADES, forms + _CZECH_IRREGULAR.get(word, "").split())))


def _column(index: int, inflect: Callable[[str], Iterable[str]]) -> dict[str, str]:
    return {
        form: name for name, row in _TABLE.items() for word in row[index].split() for form in inflect(word)
    }


# By language, each word's colours.
_NAMES = {
    "en": _column(0, str.split),
    "de": _column(1, _german),
    "fr": _column(2, _french),
    "cs": _column(3, _czech),
}
# What comes before the last colour of a compound: blaugrün, žlutomodrý.
_COMPOUNDING = {"de": _column(1, str.split), "cs": _column(3, lambda word: [f"{word[:-1]}o"])}

COLORS = {language: frozenset(names) for language, names in _NAMES.items()}


def colors_named(text: str, language: str) -> Counter[str]:
    """How often raw or tokenised text names each colour, by its English name. language: a key of COLORS."""
    names, found = _NAMES[language], Counter[str]()
    for word in re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text).lower()):
        if word in names:
            found.update(names[word].split())
            continue
        for start, first in _COMPOUNDING.get(language, {}).items():
            if word.startswith(start) and (last := names.get(word.removeprefix(start))):
                found.update(f"{first} {last}".split())
                break
    return found
