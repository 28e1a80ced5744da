import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile
from xml.sax.saxutils import escape

import psutil
import pytest

from mmt_plugin import files
from mmt_plugin.embeddings.pretrain import corpus as corpus_module
from mmt_plugin.embeddings.pretrain import sources
from mmt_plugin.embeddings.pretrain.corpus import prepare_corpus
from mmt_plugin.embeddings.pretrain.wikipedia import Dump
from mmt_plugin.errors import InputError

TEXT = "b ä b\nä b c\n".encode()


@pytest.fixture
def prepared(tmp_path):
    def prepare(*contents, min_count=1, **options):
        paths = [tmp_path / f"corpus{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return prepare_corpus(paths, tmp_path / "tokens", min_count=min_count, **options)

    return prepare


def lines_of(corpus):
    return [" ".join(sentence) for sentence in corpus.sentences()]


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def tarred():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("text"))
    return content.getvalue()


def dump(*pages):
    return (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="de"><siteinfo><namespaces>'
        '<namespace key="6">Datei</namespace><namespace key="14">Kategorie</namespace>'
        f"</namespaces></siteinfo>{''.join(pages)}</mediawiki>"
    )


def page(markup, namespace=0, extra=""):
    return f"<page><ns>{namespace}</ns>{extra}<revision><text>{escape(markup)}</text></revision></page>"


FORMS = {
    "plain": [TEXT],
    "gzip": [gzip.compress(TEXT)],
    "bzip2": [bz2.compress(TEXT)],
    "xz": [lzma.compress(TEXT)],
    "zip": [zipped({"d/": "", "d/1": "b ä b", "__MACOSX/._1": "\0", "d/2": gzip.compress("ä b c".encode())})],
    "windows": ["\ufeffb ä b\r\n\r\n\ufeffä b c"],
    "utf-16": [TEXT.decode().encode("utf-16")],
    "old mac": ["b ä b\rä b c\r"],
    "odd spaces": [" b\tä\u00a0b \nä\u2028b\fc\n\n"],
    "two files": ["b ä b", "ä b c"],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_corpus(prepared, form):
    corpus = prepared(*FORMS[form], min_count=2)
    assert lines_of(corpus) == ["b ä b", "ä b c"]
    assert (list(corpus.counts.items()), corpus.tokens) == ([("b", 3), ("ä", 2)], 6)


def test_an_endless_line_loses_no_word(prepared, monkeypatch):
    monkeypatch.setattr(files, "READ_BYTES", 100_003)
    monkeypatch.setattr(sources, "PIECE_CHARACTERS", 60_000)
    words = [f"ä{number % 1000}" for number in range(60_000)]
    sentences = list(prepared(" ".join(words)).sentences())
    assert [word for sentence in sentences for word in sentence] == words
    assert max(map(len, sentences)) == 10_000


def test_a_language_tokenises_each_sentence_and_leaves_tokenised_lines_alone(prepared):
    corpus = prepared("Al's dog barks. It runs.\nal &apos;s dog .\nr&b music.", language="en")
    assert lines_of(corpus) == ["al &apos;s dog barks . it runs .", "al &apos;s dog .", "r &amp; b music ."]


def test_worker_processes_keep_the_order(prepared, monkeypatch):
    monkeypatch.setattr(corpus_module, "BATCH_CHARACTERS", 30)
    corpus = prepared("".join(f"Dog {number}!\n" for number in range(50)), language="en", threads=2)
    assert lines_of(corpus) == [f"dog {number} !" for number in range(50)]


def test_worker_processes_end_with_a_killed_parent(tmp_path):
    code = """if True:
        from mmt_plugin.embeddings.pretrain import corpus
        corpus.BATCHES_BEFORE_WORKERS = 0
        results = corpus._tokenized(iter([[corpus.Passage("A dog.", "en")]] * 9), 2)
        print(next(results), end="", flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        assert parent.stdout.readline() == b"a dog .\n"
        assert psutil.Process(parent.pid).children()
        parent.kill()
        parent.communicate(timeout=120)  # the output ends once no worker holds it


def test_the_rarest_words_are_forgotten_when_there_are_too_many(prepared, monkeypatch):
    monkeypatch.setattr(corpus_module, "BATCH_CHARACTERS", 30)
    monkeypatch.setattr(corpus_module, "MAX_COUNTED_WORDS", 20)
    corpus = prepared("".join(f"a b once{number}\n" for number in range(100)))
    assert len(corpus.counts) <= 20
    assert (corpus.counts["a"], corpus.counts["b"], corpus.tokens) == (100, 100, 300)


ARTICLE = """{{Infobox|a={{b}}}}
[[Bild:Hund.JPG|mini|Ein [[Hund]] im [[Gras|Grünen]]]]
Der '''Hund''' ({{laS|canis}}) ist ein [[Haustier|Tier]].<ref name="a" /> Er bellt&nbsp;laut.<ref>Buch</ref>
== Rassen ==
{| class="wikitable"
| Zelle ||
{|
| innen
|}
|}
* [[Pudel]]<!-- alt -->, [[Lassie: Der Film]]
[[Kategorie:Tier|Hund]]"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_dump_gives_the_prose_of_its_articles(prepared, encoding):
    pages = page(ARTICLE), page("Gerede", namespace=1), page("#WEITERLEITUNG [[Hund]]", extra="<redirect/>")
    corpus = prepared(bz2.compress(dump(*pages, page("")).encode(encoding)))
    assert lines_of(corpus) == ["der hund ist ein tier . er bellt laut .", "pudel , lassie : der film"]


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ("If x < 3 it is small.\nIf x > 3 it is not.", None),
        ("Take a<b and c>d, or vector<T>, or n <source of x> y.", None),
        ("x &lt; 3 and x &gt; 1, &#123;&#123; too", "x < 3 and x > 1, {{ too"),
        ("p < 0.05<ref name=a>Book</ref> in <span style='x'>H<sub>2</sub>O</span>", "p < 0.05 in H2O"),
        ("An {{unclosed template{{note}} ends nothing.", "An unclosed template ends nothing."),
        ("In [0, 1) we have |x| in (0, 1].", "In 0, 1) we have |x| in (0, 1."),
        ("See [https://example.org this page]<ref name=a/> now<ref>b</ref>.", "See  this page now."),
    ],
)
def test_a_bracket_that_opens_no_markup_deletes_no_prose(markup, prose):
    assert "\n".join(Dump([dump(page(markup))], "dump").paragraphs()) == (prose or markup)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("bgwiki-latest-pages-articles-shortened.xml.bz2", "григорианският календар ( понякога"),
        ("enwiki-table-markup.xml.bz2", "the constructive vote of no confidence ( in german :"),
    ],
)
def test_real_dumps_leave_no_markup(tmp_path, name, start):
    from gensim.test.utils import datapath

    corpus = prepare_corpus([datapath(name)], tmp_path / "tokens", min_count=1)
    assert lines_of(corpus)[0].startswith(start)
    assert not {"{", "}", "&#124;", "&#91;", "=", "ref", "colspan", "категория"} & set(corpus.counts)


BAD = {
    "holds no text": "\n \n",
    "fewer than two words": "a a a",
    "line 2: the byte 0xe4 is not UTF-8": b"a b\n\xe4 b\n",
    "line 1: a zero byte": b"a\0b",
    "line 2: a megabyte without a space": "a b\n" + "c" * (1 << 21),
    "web page": "\n<!DOCTYPE html><html>",
    "Git LFS": "version https://git-lfs.github.com/spec/v1\n",
    "tar archive": tarred(),
    "is damaged or cut short": gzip.compress(TEXT)[:-9],
    "cut short .File is not a zip": zipped({"a": TEXT})[:-30],
    "cut short .*line 1, column": dump(page("a b"))[:-20],
}


@pytest.mark.parametrize("message", BAD)
def test_what_is_no_corpus_is_named(prepared, message):
    with pytest.raises(InputError, match=f"corpus0.*{message}"):
        prepared(BAD[message])
