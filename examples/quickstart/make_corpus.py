"""Draw and write a synthetic corpus in which only the picture can give one German word.

Each picture shows one thing in the sky and one on the ground. An English caption names
one of the two, and its German translation adds that thing's colour:

    A kite is flying in the sky.        Ein roter Drachen fliegt am Himmel.

Usage: python make_corpus.py FOLDER
"""

import csv
import itertools
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image, ImageDraw

Rgb = tuple[int, int, int]
Outline = list[tuple[float, float]]

SEED = 1
# Multiples of 9, the number of colour pairs, so that no colour is a better guess than another.
PICTURES = {"train": 315, "valid": 18, "test": 45}
CONTRAST_PAIRS = 18

SIDE = 256
HORIZON = 128
SKY = (200, 225, 245)

# With the same colours above and below, the models need several times as long to learn which is whose.
FLYING_COLOURS = {"roter": (215, 35, 35), "gelber": (250, 215, 10), "blauer": (30, 70, 220)}
STANDING_COLOURS = {"grünes": (20, 170, 50), "schwarzes": (20, 20, 20), "weißes": (245, 245, 245)}
COLOURS = FLYING_COLOURS | STANDING_COLOURS
# English: (German, colour)
GROUNDS = {
    "beach": ("Strand", (205, 185, 145)),
    "path": ("Weg", (185, 175, 150)),
    "field": ("Feld", (175, 180, 130)),
}


@dataclass(frozen=True)
class Thing:
    """Something to draw: polygons and ellipses (left, top, right, bottom) in a square from -1 to 1."""

    english: str
    german: str
    polygons: tuple[Outline, ...] = ()
    ellipses: tuple[tuple[float, float, float, float], ...] = ()


# Masculine in German, as those on the ground are neuter: the colours' endings fit them.
IN_THE_SKY = (
    Thing(
        "balloon",
        "Ballon",
        polygons=([(-0.5, 0.1), (0.5, 0.1), (0.12, 0.7), (0.22, 1), (-0.22, 1), (-0.12, 0.7)],),
        ellipses=((-0.7, -1, 0.7, 0.4),),
    ),
    Thing("kite", "Drachen", polygons=([(0, -1), (0.75, -0.3), (0, 1), (-0.75, -0.3)],)),
    Thing(
        "plane",
        "Flieger",
        polygons=([(0.4, 0), (-0.4, -0.9), (-0.2, 0), (-0.4, 0.9)], [(-0.6, 0), (-1, -0.5), (-1, 0.5)]),
        ellipses=((-1, -0.25, 1, 0.25),),
    ),
)
ON_THE_GROUND = (
    Thing(
        "car",
        "Auto",
        polygons=(
            [(-1, 0.4), (-1, -0.1), (-0.6, -0.15), (-0.4, -0.6), (0.3, -0.6), (0.6, -0.15), (1, 0), (1, 0.4)],
        ),
        ellipses=((-0.8, 0.2, -0.3, 0.7), (0.3, 0.2, 0.8, 0.7)),
    ),
    Thing(
        "house",
        "Haus",
        polygons=(
            [(0, -0.9), (0.95, -0.1), (0.65, -0.1), (0.65, 0.8), (-0.65, 0.8), (-0.65, -0.1), (-0.95, -0.1)],
        ),
    ),
    Thing("tent", "Zelt", polygons=([(0, -0.8), (1, 0.7), (0.2, 0.7), (0, 0.1), (-0.2, 0.7), (-1, 0.7)],)),
)

SKY_CAPTIONS = (
    ("A {thing} is flying in the sky.", "Ein {thing} fliegt am Himmel."),
    ("A {thing} is floating above the {ground}.", "Ein {thing} schwebt über dem {ground}."),
    ("A {thing} is high up in the air.", "Ein {thing} ist hoch oben in der Luft."),
)
GROUND_CAPTIONS = (
    ("A {thing} is standing on the {ground}.", "Ein {thing} steht auf dem {ground}."),
    ("A {thing} is standing under the open sky.", "Ein {thing} steht unter freiem Himmel."),
    ("There is a {thing} on the {ground}.", "Auf dem {ground} ist ein {thing}."),
)


@dataclass(frozen=True)
class Scene:
    """What a picture shows. Colours are German words, and the ground is an English word."""

    flying: Thing
    flying_colour: str
    standing: Thing
    standing_colour: str
    ground: str


def make_scenes(count: int, rng: random.Random) -> Iterator[Scene]:
    """Scenes that go through all pairs of colours in turn; all else is drawn at random."""
    pairs = itertools.cycle(itertools.product(FLYING_COLOURS, STANDING_COLOURS))
    for above, below in itertools.islice(pairs, count):
        yield Scene(
            rng.choice(IN_THE_SKY), above, rng.choice(ON_THE_GROUND), below, rng.choice(list(GROUNDS))
        )


def captions(scene: Scene) -> Iterator[tuple[str, str]]:
    """All English captions of a scene, each with its German translation."""
    for thing, colour, templates in (
        (scene.flying, scene.flying_colour, SKY_CAPTIONS),
        (scene.standing, scene.standing_colour, GROUND_CAPTIONS),
    ):
        coloured = f"{colour} {thing.german}"
        for english, german in templates:
            yield (
                english.format(thing=thing.english, ground=scene.ground),
                german.format(thing=coloured, ground=GROUNDS[scene.ground][0]),
            )


def draw(scene: Scene, rng: random.Random) -> Image.Image:
    """The scene, with its things' places, sizes and shades drawn at random."""

    def shade(colour: Rgb) -> Rgb:
        red, green, blue = (min(255, max(0, part + rng.randint(-10, 10))) for part in colour)
        return red, green, blue

    picture = Image.new("RGB", (SIDE, SIDE), shade(SKY))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, HORIZON, SIDE, SIDE), shade(GROUNDS[scene.ground][1]))
    for thing, colour, height in (
        (scene.flying, scene.flying_colour, 64),
        (scene.standing, scene.standing_colour, 192),
    ):
        x, y, size = rng.uniform(56, SIDE - 56), height + rng.uniform(-8, 8), rng.uniform(44, 52)
        fill = shade(COLOURS[colour])
        for polygon in thing.polygons:
            pen.polygon([(x + size * across, y + size * down) for across, down in polygon], fill)
        for left, top, right, bottom in thing.ellipses:
            pen.ellipse((x + size * left, y + size * top, x + size * right, y + size * bottom), fill)
    return picture


def write_corpus(folder: Path, sizes: dict[str, int] = PICTURES, pairs: int = CONTRAST_PAIRS) -> None:
    """Write pictures/, a table {split}.tsv for each split, and contrast/."""
    (folder / "pictures").mkdir(parents=True, exist_ok=True)
    rng = random.Random(SEED)
    for split, count in sizes.items():
        rows = [("en", "de", "image")]
        for number, scene in enumerate(make_scenes(count, rng)):
            name = f"{split}-{number:03}.png"
            draw(scene, rng).save(folder / "pictures" / name)
            rows += [(english, german, name) for english, german in captions(scene)]
        with open(folder / f"{split}.tsv", "w", encoding="utf-8", newline="") as table:
            csv.writer(table, delimiter="\t", lineterminator="\n").writerows(rows)
    write_contrast(folder, pairs, rng)


def write_contrast(folder: Path, pairs: int, rng: random.Random) -> None:
    """Write a contrastive set in CoMMuTE's layout, with its pictures in pictures/.

    The two lines of a pair share their source. Their scenes differ in the colours, and what is the correct
    translation of one is the incorrect translation of the other.
    """
    lines = []
    for number, scene in enumerate(make_scenes(pairs, rng)):
        recoloured = replace(
            scene,
            flying_colour=rng.choice([name for name in FLYING_COLOURS if name != scene.flying_colour]),
            standing_colour=rng.choice([name for name in STANDING_COLOURS if name != scene.standing_colour]),
        )
        both = list(zip(captions(scene), captions(recoloured), strict=True))
        (english, first), (_, second) = both[number % len(both)]
        for letter, shown, correct, incorrect in (
            ("a", scene, first, second),
            ("b", recoloured, second, first),
        ):
            name = f"contrast-{number:03}{letter}.png"
            draw(shown, rng).save(folder / "pictures" / name)
            lines.append((english, correct, incorrect, name))
    (folder / "contrast").mkdir(exist_ok=True)
    files = ("src.en", "correct.de", "incorrect.de", "img.order")
    for name, column in zip(files, zip(*lines, strict=True), strict=True):
        (folder / "contrast" / name).write_text("\n".join(column) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    write_corpus(Path(sys.argv[1]))
