"""The running text of a MediaWiki `pages-articles` dump."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

from mmt_plugin.errors import as_damage
from mmt_plugin.files import PathLike

ARTICLES, FILES, CATEGORIES = "0", "6", "14"  # MediaWiki's namespace numbers

# MediaWiki takes a `<` for markup only before a tag that it knows.
_NOT_PROSE_TAGS = (
    "ce|chem|gallery|graph|hiero|imagemap|mapframe|math|nowiki|ref|references|score|source|syntaxhighlight|"
    "timeline"
)
_PROSE_TAGS = (
    "abbr|b|bdi|bdo|big|blockquote|br|caption|categorytree|center|cite|code|data|dd|del|dfn|div|dl|dt|em|font|"
    "h[1-6]|hr|i|includeonly|indicator|ins|kbd|li|maplink|mark|noinclude|ol|onlyinclude|p|poem|pre|q|rb|rp|rt|"
    "ruby|s|samp|section|small|span|strike|strong|sub|sup|table|td|templatestyles|th|time|tr|tt|u|ul|var|wbr"
)
_ATTRIBUTES = r"(?:\s+(?:[\w:-]+ +)?[\w:-]+\s*=[^<>\n]*?)?\s*"
_NOT_PROSE = re.compile(
    rf"<!--.*?-->|<({_NOT_PROSE_TAGS}){_ATTRIBUTES}(?:/\s*>|>.*?</\1\s*>)", re.DOTALL | re.IGNORECASE
)
_NO_TAG = re.compile(rf"<(?!/?(?:{_NOT_PROSE_TAGS}|{_PROSE_TAGS}){_ATTRIBUTES}/?\s*>)", re.IGNORECASE)
_NO_LINK = re.compile(r"(?<!\[)\[(?!\[|\w+://)")
_INNERMOST_TABLE = re.compile(r"^[:\s]*?\{\|(?:(?!\{\|).)*?^ *\|\}", re.DOTALL | re.MULTILINE)
# Brackets may nest twice inside a link: a picture's caption holds links.
_LINK = re.compile(r"\[\[([^\[\]|:]+):([^\[\]|]*)(?:\|(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*)?\]\]")
_MEDIA = re.compile(r"\.(jpe?g|png|gif|svg|tiff?|og[gav]|webm|webp|pdf)\s*$", re.IGNORECASE)
_STYLE = re.compile(r"''+|__[A-Z_]+__|^=.*=[ \t]*$|^[*#:;]+", re.MULTILINE)
_EMPTIED_BRACKETS = re.compile(r" ?\([ ,;]*\)")


class Dump:
    """Streams a dump's articles, without redirects and the pages of other namespaces."""

    def __init__(self, texts: Iterable[str], name: PathLike) -> None:
        self._texts, self._name = texts, name
        self._unshown = {"file", "image", "category"}
        self.language: str | None = None  # known from the first paragraph on

    def paragraphs(self) -> Iterator[str]:
        """Each paragraph and list item as plain text."""
        with as_damage(self._name, ElementTree.ParseError):
            for markup in self._articles():
                yield from filter(None, map(str.strip, self._plain_text(markup).split("\n")))

    def _events(self) -> Iterator[Any]:
        parser: Any = ElementTree.XMLPullParser(events=("start", "end"))
        for text in self._texts:
            parser.feed(text)
            yield from parser.read_events()
        parser.close()
        yield from parser.read_events()

    def _articles(self) -> Iterator[str]:
        events = self._events()
        _, root = next(events)
        self.language = root.get("{http://www.w3.org/XML/1998/namespace}lang", "en")
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "namespace" and element.get("key") in (FILES, CATEGORIES):
                self._unshown.add((element.text or "").lower())
            elif tag == "page":
                if element.findtext("{*}ns", ARTICLES) == ARTICLES and element.find("{*}redirect") is None:
                    yield element.findtext("{*}revision/{*}text") or ""
                root.clear()  # or it would keep every page

    def _plain_text(self, markup: str) -> str:
        """gensim removes most markup. It is made for bags of words, so it keeps tables, labels and quotes."""
        from gensim.corpora.wikicorpus import remove_markup
        from gensim.utils import decode_htmlentities

        markup = _NOT_PROSE.sub("", markup)
        tables = 1
        while tables:
            markup, tables = _INNERMOST_TABLE.subn("", markup)
        markup = _LINK.sub(self._if_shown, markup)
        text = decode_htmlentities(_STYLE.sub("", remove_markup(_without_false_openings(markup))))
        return _EMPTIED_BRACKETS.sub("", text)

    def _if_shown(self, link: re.Match[str]) -> str:
        hidden = link[1].strip().lower() in self._unshown or _MEDIA.search(link[2])
        return "" if hidden else link[0]


def _without_false_openings(markup: str) -> str:
    """Disarm each `<`, `[` and `{` that opens nothing: gensim would delete the text up to a closing one."""
    unclosed: list[int] = []
    for brace in re.finditer("[{}]", markup):
        if brace[0] == "{":
            unclosed.append(brace.start())
        elif unclosed:
            unclosed.pop()
    markup = "".join(markup[start + 1 : end] for start, end in pairwise([-1, *unclosed, len(markup)]))
    return _NO_LINK.sub("", _NO_TAG.sub("&lt;", markup))
