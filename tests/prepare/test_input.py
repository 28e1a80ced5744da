import csv
import gzip
import io

import pytest

from mmt_plugin.errors import InputError
from mmt_plugin.prepare.input.columns import Columns
from mmt_plugin.prepare.input.splits import read_splits

ROWS = [
    ["A dog runs.", "Ein Hund rennt.", "a.jpg"],
    ['"Stop," he said; twice.', "Halt, sagte er.", "b, c.jpg"],
    ["NA", "null", ""],
    ["007", "=1+1", "d.jpg"],
]
HEADER = ["en", "de", "image"]


def saved(rows, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def rows(content, columns="", role="train", name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        [split] = read_splits({role: [name]}, Columns("en", "de", tuple(columns.split())), False)
        return list(map(list, zip(*filter(None, (split.source, split.target, split.pictures)), strict=True)))

    return rows


SAME = {
    **{f"{d!r}": saved([HEADER, *ROWS], d) for d in ",;\t"},
    **{f"{d!r}, no header": saved(ROWS, d) for d in ",;\t"},
    **{f"{d!r}, all quoted": saved([HEADER, *ROWS], d, quoting=csv.QUOTE_ALL) for d in ",;\t"},
    **{
        f"{d!r}, line break": saved([HEADER, ["A dog\nruns.", "Ein\tHund\r\nrennt.", "a.jpg"], *ROWS[1:]], d)
        for d in ",;\t"
    },
    "plain tabs": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "BOM": saved([HEADER, *ROWS]).encode("utf-8-sig"),
    "UTF-16": saved([HEADER, *ROWS], "\t").encode("utf-16"),
    "gzip": gzip.compress(saved([HEADER, *ROWS]).encode()),
    "old Mac": saved([HEADER, *ROWS], lineterminator="\r"),
    "title": "sep=;\nMy corpus, version 2;;\n;;\n" + saved([HEADER, *ROWS], ";"),
    "empty rows": saved([[], HEADER, ["", "", ""], *ROWS[:2], [], [" "], *ROWS[2:], []]),
    "other names": saved([[" Source", "TARGET ", "Picture"], *ROWS]),
    "languages": saved([["English", "German", "image_path"], *ROWS]),
    "extra columns": saved(
        [["", "image", "source", "DE", "EN", "width"], *([1, c, "web", b, a, 9] for a, b, c in ROWS)]
    ),
    "closing delimiter": saved([HEADER, *([*row, ""] for row in ROWS)]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_to_save_a_table_gives_the_same_rows(read, form):
    assert read(SAME[form]) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        [['"Hello"', '"Hallo"'], ["Bye now", "Bis bald"]],
        [['"Hello, you"', "Hallo, du"]],
        [['"Stop" it says', 'Da steht "Halt"']],
        [['"One', 'Eins"']],
        [["One", '"Eins'], ["Two", "Zwei"], ["Three", 'Drei"']],
        [['"Open', "Auf"], ['12"', "Zoll"]],
        [['"A ""B"" sign"', 'Ein "B"']],
    ],
)
def test_a_tsv_whose_sentences_hold_quotes_keeps_them(read, rows):
    assert read("\n".join(map("\t".join, [HEADER[:2], *rows]))) == rows


def test_excel_quotes_the_cells_of_a_tsv_that_hold_a_comma(read):
    assert read('en\tde\n"Hello, you"\tHallo du\n') == [["Hello, you", "Hallo du"]]


def test_boxes_become_regions(read):
    content = "7\t1\t2\t30.5\t40\ta tree\tein Baum\n8\t\t\t\t\ttarget\tZiel\n"
    assert read(content, "image x y width height source target") == [
        ["a tree", "ein Baum", "7#xywh=1,2,30.5,40"],
        ["target", "Ziel", "8"],
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", 'en\n"A dog, a cat"\n'),
        ("t.csv", 'en,de\n"A dog, a cat",\n'),
        ("t.en", "A dog, a cat\n"),
        ("t.csv", 'en\n"A dog,\na cat"\n'),
        ("t.csv", "en\nA dog, a cat\n"),
        ("t.csv", '"A dog, a cat"\n'),
    ],
)
def test_a_test_set_may_lack_its_target(read, name, content):
    assert read(content, role="test", name=name) == [["A dog, a cat"]]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("en,de,image\na,b,c.jpg\nA dog, running,Ein Hund,\n", "", "line 3: 4 cells.* Quote"),
        ('en,de\n"a\nb",c\nd\n', "", "line 4: 1 cell, but the header has 2"),
        ("en\tde\na\tb\tc\n", "", "line 2: 3 cells"),
        ("en,de\na,b\n\nc,\n", "", "line 4: the target sentence is missing"),
        ("en,de,image\na,b,\n,,c.jpg\n", "", "line 3: the source sentence is missing"),
        ('en,de\na,b\n"Stop" it says,c\n', "", "line 3: a cell starts with a quote"),
        ("en,de\na,Füße\n".encode("cp1252"), "", "line 2: .* UTF-8"),
        ("a.jpg\tA dog.\tEin Hund.\n", "", "line 1: there is no header.* --columns"),
        ("1\tA dog.\n2\tA cat.\n", "", "column 1 holds '1'"),
        ("A dog.\tEin Hund.\tUn chien.\n", "", "column 3"),
        ("Englisch\tDeutsch\nA dog.\tEin Hund.\n", "", "line 1: .* looks like a header"),
        ("Source text\tTarget text\nA dog.\tEin Hund.\n", "source target", "looks like a header"),
        (
            "ID\tEnglish sentence\tGerman sentence\n1\tA dog.\tEin Hund.\n",
            "- source target",
            "looks like a header",
        ),
        ("Bild\tEnglisch\tDeutsch\na.jpg\tA dog.\tEin Hund.\n", "image source target", "looks like a header"),
        ("English original\tGerman version\nA dog.\tEin Hund.\n", "", "looks like a header"),
        ("English\tDeutsch\nA dog.\tEin Hund.\n", "", "line 1: .* 'Deutsch' holds sentences"),
        ("en,de,image,x,y,w\na,b,c.jpg,1,2,3\n", "", "line 1: a box needs all"),
        ("A dog, a cat;Ein Hund\n", "", "commas or by semicolons"),
        ("My corpus\nA dog.\tHund.\nA cat.\tKatze.\n", "", "line 1: .* A title needs a header"),
        ("A dog.,Ein Hund.\nen,de\na,b\n", "", "line 1: this looks like a sentence pair"),
        ("en,de\na,b\nen,de\n", "", "line 3: the header comes again"),
        ("en,de,DE\na,b,c\n", "", "two columns are named"),
        ("en,fr\na,b\n", "", "no translations"),
        ("fr,de\na,b\n", "", "no column is named en"),
        ("en,de\n", "", "no sentences"),
        ("source,target\na,b\n", "target source", "another order than --columns"),
        ("A dog.\tHund.\n", "source - target", "--columns names 3"),
        ("a\tb\n", "source traget", "Did you mean 'target'"),
        ("a\tb\n", "image source x y", "all of image,x,y,width,height"),
        ("en;de;image;x;y;w;h\na;b;c;1;2;1,024;4\n", "", "line 2: the box is"),
        ("en;de;image;x;y;w;h\na;b;c;1;2;1.024;4\n", "", "line 2: the box is"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(read, content, columns, message):
    with pytest.raises(InputError, match=message):
        read(content, columns)


def test_a_prefix_keeps_every_line_in_its_place(tmp_path):
    (tmp_path / "a.en").write_text('\ufeff"One"\r\n\r\nThree\tand\u2028a  half\r\n\r\n')
    (tmp_path / "a.de.gz").write_bytes(gzip.compress(b"Eins\n\nDrei"))
    (tmp_path / "a.images").write_text("1.jpg\n\n\n")
    [split] = read_splits({"test": [f"2016={tmp_path}/a"]}, Columns("en", "de"), True)
    assert (split.name, split.source) == ("2016", ['"One"', "", "Three and a half"])
    assert (split.target, split.pictures) == (["Eins", "", "Drei"], ["1.jpg", "", ""])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train": ["short"]}, "short.en has 2 lines, but short.de has 1"),
        ({"train": ["gap"]}, "gap.de, line 1: the target"),
        ({"train": ["nothing"]}, "no such table, and no nothing.en"),
        ({"test": ["gap", "short"]}, "--test NAME=short"),
        ({"test": ["train1=gap"]}, "fairseq trains on"),
        ({"test": ["a.b=gap"]}, "only letters"),
    ],
)
def test_splits_that_do_not_pair_or_would_be_mixed_up_are_refused(tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "short.en": "a\nb\n",
        "short.de": "a\n",
        "gap.en": "a\nb\n",
        "gap.de": "\nb\n",
    }.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_splits(given, Columns("en", "de"), False)
