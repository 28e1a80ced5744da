"""The tables that a paper prints: systems as rows, test sets as columns, and the best scores in bold."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from pylatexenc.latexencode import unicode_to_latex

from mmt_plugin.evaluation.metrics import METRIC_TITLES
from mmt_plugin.evaluation.seeds import SENTENCES
from mmt_plugin.evaluation.significance import SIGNIFICANCE_LEVEL
from mmt_plugin.study.report import baselines
from mmt_plugin.study.report.results import Results
from mmt_plugin.study.report.summary import Figures, Summary
from mmt_plugin.study.report.tables import PrintedTable

# More columns than these take the width of the page.
_NARROW_COLUMNS = 4
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def as_latex(results: Results, tables: Sequence[Summary], probes: PrintedTable | None) -> str:
    """One table for each language pair of each study, and one of the probes."""
    groups: dict[tuple[str, str], list[Summary]] = {}
    for table in tables:
        if table.signatures:
            groups.setdefault((table.test.study, table.test.pair), []).append(table)
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    for (study, pair), group in groups.items():
        lines += _scores(group, _label(results, study, pair))
    if probes:
        sides = "l" * probes.text_columns + "r" * (len(probes.header) - probes.text_columns)
        header, *rows = (_row(list(map(_text, row))) for row in (probes.header, *probes.rows))
        caption = f"{probes.title}: BLEU with the right pictures, with shuffled ones and with none."
        label = _label(results, results.studies[0], "probes")
        lines += _table(sides, [header, r"\midrule", *rows], caption, label, probes.notes)
    return "\n".join(lines) + "\n"


def _scores(tables: Sequence[Summary], label: str) -> list[str]:
    """tables: one pair's test sets. They have the same rows."""
    names, rules, metrics, columns = [""], [], ["System"], []
    for table in tables:
        count = len(table.signatures)
        names.append(rf"\multicolumn{{{count}}}{{c}}{{{_text(table.test.name)}}}")
        rules.append(rf"\cmidrule(lr){{{len(metrics) + 1}-{len(metrics) + count}}}")
        for metric in table.signatures:
            metrics.append(_text(METRIC_TITLES[metric]))
            columns.append(list(_column([row.figures.get(metric) for row in table.rows])))
    body = [_row(names), " ".join(rules), _row(metrics)]
    rows = zip((row.system for row in tables[0].rows), *columns, strict=True)
    for _, group in groupby(rows, lambda row: row[0].is_alone or row[0].name):
        body += [r"\midrule", *(_row([_text(system.title), *cells]) for system, *cells in group)]
    signatures = [
        f"{table.test.name}, {METRIC_TITLES[metric]}: {signature}"
        for table in tables
        for metric, signature in table.signatures.items()
    ]
    return _table("l" * len(metrics), body, _caption(tables), label, signatures)


def _column(column: Sequence[Figures | None]) -> Iterator[str]:
    """Scores that print alike are equally the best."""
    best = f"{max(figures.mean for figures in column if figures):.2f}"
    for figures in column:
        if figures is None:
            yield "--"
            continue
        score = f"{figures.mean:.2f}"
        # A score below 10 gets room for its missing digit, so that the decimal points line up.
        text = r"\phantom{0}" * (len(best) - len(score))
        text += rf"\textbf{{{score}}}" if score == best and len(column) > 1 else score
        if figures.deviation is not None:
            text += rf"{{\scriptsize$\,\pm\,${figures.deviation:.2f}}}"
        if figures.is_significant:
            text += r"$^\dagger$" if figures.p_covers == SENTENCES else "$^*$"
        yield text


def _caption(tables: Sequence[Summary]) -> str:
    rows = [row for table in tables for row in table.rows]
    seeds = sorted({len(row.runs) for row in rows if row.runs})
    over = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else seeds[0]
    scope = "one seed" if seeds == [1] else f"mean ± standard deviation of {over} seeds"
    caption = f"Results for {tables[0].test.pair} ({scope})."
    covered = {each.p_covers for row in rows for each in row.figures.values() if each.is_significant}
    marks = ["*"] * bool(covered - {SENTENCES}) + ["†"] * (SENTENCES in covered)
    if marks:
        caption += (
            f" {', '.join(marks)}: p < {SIGNIFICANCE_LEVEL} against {baselines.in_words(tables[0].baselines)}"
        )
        caption += " († over test sentences only)." if SENTENCES in covered else "."
    return caption + " Some runs are unfinished." * any(len(row.runs) < row.planned for row in rows)


def _table(sides: str, body: list[str], caption: str, label: str, comments: Sequence[str]) -> list[str]:
    environment = "table" if len(sides) <= _NARROW_COLUMNS else "table*"
    return [
        "",
        *(f"% {' '.join(comment.split())}" for comment in comments),
        rf"\begin{{{environment}}}",
        r"\centering",
        _SHRINK_TO_FIT,
        rf"\begin{{tabular}}{{{sides}}}",
        *(r"\toprule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\caption{{{_text(caption)}}}",
        rf"\label{{{label}}}",
        rf"\end{{{environment}}}",
    ]


def _label(results: Results, study: str, what: str) -> str:
    """The study's name keeps the tables of several folders apart in one paper."""
    words = {name: re.findall("[a-z0-9]+", name.lower()) for name in results.studies}
    number = [str(results.studies.index(study) + 1)] * (list(words.values()).count(words[study]) > 1)
    return "tab:" + "-".join([*words[study], *number, what])


def _row(cells: Sequence[str]) -> str:
    # After \\ or a rule, LaTeX would take a leading [, ( or * for a part of that command.
    return re.sub(r"^(?=[\[(*])", "{}", " & ".join(cells)) + r" \\"


def _text(text: str) -> str:
    """In LaTeX's default font | is a dash, and so is --."""
    escaped = unicode_to_latex(text, unknown_char_warning=False)
    return re.sub("-(?=-)", "-{}", escaped.replace("|", r"\textbar{}"))
