from dataclasses import replace

import pytest

from mmt_plugin.inference.probe.findings import Condition, Findings, Outcome, format_p


def condition(right, shuffled, p, mask="none", changed=10.0, metric="bleu"):
    def outcome(score, *more):
        return Outcome([{"bleu": 0.0, "chrf": 0.0, metric: score}], *more)

    wrong = outcome(shuffled, changed, {"bleu": 1.0, "chrf": 1.0, metric: p})
    return Condition(mask, 0.0, outcome(right), wrong, wrong)


def colours(right, shuffled, p, count=126, mask="colors", bleu_p=0.3):
    plain = condition(30, 29, bleu_p, mask)
    wrong = replace(plain.shuffled, color_accuracy=shuffled, color_p_value=p)
    return Condition(mask, 0.0, replace(plain.right, color_accuracy=right), wrong, wrong, count)


@pytest.mark.parametrize(
    ("conditions", "uses", "words"),
    [
        (
            [condition(30, 28, 0.01)],
            True,
            "uses the picture: BLEU is 30.00 with the right pictures and 28.00",
        ),
        ([condition(30, 28, 0.01, metric="chrf")], True, "uses the picture: chrF is 30.00"),
        ([condition(30, 28, 0.01, "colors")], True, "uses the picture: with words masked (colors), BLEU"),
        ([condition(30, 29.8, 0.4)], False, "no evidence that the picture helps"),
        ([condition(28, 30, 0.01)], False, "does better with a wrong picture"),
        ([condition(30, 30, 1, changed=0)], False, "does not use the picture on this split"),
        (
            [condition(30, 30, 0.9), condition(20, 15, 0.04, "colors")],
            True,
            "but there is no evidence that it helps with the whole source",
        ),
        # Of several masks one gets under 0.05 by luck.
        (
            [condition(30, 30, 0.9), condition(20, 15, 0.04, "colors"), condition(9, 9, 0.7, "after:2")],
            False,
            "no evidence that the picture helps",
        ),
        # Colours are few among the words, so BLEU can miss what their own count shows.
        (
            [colours(45, 25, 0.04)],
            True,
            "uses the picture for colours: with words masked (colors), it names 45.0% of 126 hidden colours",
        ),
        ([colours(25, 45, 0.001)], False, "no evidence"),
        ([colours(45, 25, 0.001, bleu_p=0.01)], True, "uses the picture: with words masked (colors), BLEU"),
        ([colours(0, 0, 1, 3, "none"), colours(45, 25, 0.02)], True, "uses the picture for colours"),
        ([colours(0, 0, 1, 3, "none"), colours(45, 25, 0.04, bleu_p=0.04)], False, "no evidence"),
        ([colours(100, 0, 0.005, 3, "none"), colours(30, 29, 0.8)], False, "no evidence"),
    ],
)
def test_the_verdict_claims_no_more_than_the_figures_show(conditions, uses, words):
    findings = Findings("vagnet_gru", "test", 100, True, True, conditions, None, {}, {})
    assert findings.uses_picture is uses
    assert words in findings.verdict
    assert ". " not in findings.verdict


def test_no_p_value_is_printed_as_zero():
    assert [format_p(p) for p in (1, 0.0456, 1 / 1001, 1 / 100_001)] == ["1.000", "0.046", "0.001", "0.00001"]
