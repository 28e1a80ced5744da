import itertools

import pytest

from mmt_plugin.evaluation.mismatch import find_mismatches
from mmt_plugin.files import read_lines

TOKENISED = ["a man &apos;s t-shirt is in the café .", "two dogs run , and one jumps .", "a girl sings ."]
RAW = ["A man's T-shirt is in the café.", "Two dogs run, and one jumps.", "A girl sings."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (str.capitalize, "capital letters"),
        (lambda line: line.replace(" .", ".").replace(" ,", ","), "is tokenised"),
        (lambda line: line.replace("&apos;", "'"), "Moses escapes"),
        (lambda line: line.replace("-", " @-@ "), "@-@"),
        (lambda line: line.replace("dogs", "dog@@ s"), "--remove-bpe"),
        (lambda line: "▁" + line.replace(" ", " ▁"), "--remove-bpe"),
        (lambda line: f"-0.{len(line)}\t{line}", "cut -f2-"),
        (lambda line: f"{len(line)}. {line}", "line numbers"),
        (lambda line: f"picture.jpg\t{line}", "another column"),
        (lambda line: f'"{line}"' if "," in line else line, "CSV"),
    ],
)
def test_each_difference_is_found_on_either_side(change, message):
    changed = [change(line) for line in TOKENISED]
    for sides in ((changed, TOKENISED), (TOKENISED, changed)):
        assert message in find_mismatches(*sides)[-1]


@pytest.mark.parametrize(
    ("text", "mark", "split"),
    [
        ("Tu vois le bateau ?\nOù ça ?\nAh bon ?\nVraiment ?\nIl est là.", ".", " ."),
        ("l'eau est froide .", "'", "' "),
        ("दो बच्चे खेल रहे हैं।", "।", " ।"),
        ("هل ترى القارب؟", "؟", " ؟"),
        ("Двое детей, и собака", ",", " ,"),
        ("两个孩子在海边玩。", "。", " 。"),
        ("เด็กสองคนเล่นบนชายหาด", "น", "น "),
    ],
)
def test_tokenising_in_any_script(text, mark, split):
    raw, tokenised = text.splitlines(), text.replace(mark, split).splitlines()
    assert "tokenised alike" in find_mismatches(raw, tokenised)[0]
    assert "tokenised alike" in find_mismatches(tokenised, raw)[0]
    assert find_mismatches(raw, raw) == find_mismatches(tokenised, tokenised) == []


def test_a_raw_system_may_space_a_rare_mark_its_own_way():
    wanted = ["Tu vois le bateau ?", *["Il est là."] * 9]
    assert find_mismatches([line.replace(" ?", "?") for line in wanted], wanted) == []


TEXTS = {
    "de": ["Zwei Männer überqueren die Straße.", "Ein Hund läuft.", "Ein Kind singt."],
    "ru": ["Двое детей играют на пляже.", "Собака бежит."],
    "ar": ["طفلان يلعبان على الشاطئ.", "كلب يركض."],
    "zh": ["两个孩子在海边玩。", "一只狗在跑。"],
    "th": ["เด็กสองคนเล่นบนชายหาด", "สุนัขวิ่ง"],
}


@pytest.mark.parametrize("page", ["cp437", "cp1252", "cp1251", "cp866", "mac-roman", "gbk", "cp932"])
@pytest.mark.parametrize("language", TEXTS)
def test_utf8_that_was_read_in_a_code_page(language, page):
    sound = TEXTS[language]
    garbled = [line.encode().decode(page, "replace") for line in sound]
    for sides in ((garbled, sound), (sound, garbled)):
        assert "garbled" in find_mismatches(*sides)[0]


@pytest.mark.parametrize(("written", "read"), [("ascii", "ascii"), ("latin-1", "cp437"), ("cp850", "utf-8")])
def test_letters_that_were_lost(written, read):
    garbled = [line.encode(written, "replace").decode(read, "replace") for line in TEXTS["de"]]
    assert "garbled" in find_mismatches(garbled, TEXTS["de"])[0]


def test_another_script_is_not_garbled():
    for said, wanted in itertools.permutations(TEXTS.values(), 2):
        assert "garbled" not in "".join(find_mismatches(said, wanted))


def test_truecased_against_raw():
    truecased = ["ein Hund läuft.", "zwei Männer sitzen."]
    raw = ["Ein Hund läuft.", "Zwei Männer sitzen."]
    assert "starts its sentences with a capital" in find_mismatches(truecased, raw)[0]
    assert find_mismatches(truecased, raw, lowercase=True) == []


@pytest.mark.parametrize("references", [TOKENISED, RAW])
@pytest.mark.parametrize("line", ["", "a a a a", "<unk> <unk>", "UNK <UNK>", "@@", "xyzzy ||| plugh", "😀"])
def test_a_bad_system_passes(references, line):
    assert find_mismatches([line] * 3, references) == []


def test_unknown_words_and_a_few_slips_pass():
    assert (
        find_mismatches(["A man's <unk> is in the <unk>.", "<unk> dogs run, and one <unk>.", RAW[2]], RAW)
        == []
    )
    assert find_mismatches([*TOKENISED * 100, RAW[0], "a@@ b"], TOKENISED * 100) == []


@pytest.mark.parametrize("language", ["de", "fr"])
def test_multi30k(real_data, language):
    def both(split):
        raw = read_lines(real_data / f"multi30k/raw/{split}.{language}.gz")
        return read_lines(real_data / f"multi30k/tok/{split}.lc.norm.tok.{language}"), raw

    (tokenised, raw), training = both("test_2016_flickr"), both("train")
    assert len(find_mismatches(tokenised, raw)) == 3
    for lines, test in zip(training, (tokenised, raw), strict=True):
        assert find_mismatches(lines[7300:7400] + lines[16000:16900], test) == []
