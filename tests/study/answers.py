"""Makes a runner use the stand-ins, and answers for fairseq without importing torch."""

import os

from mmt_plugin.study.plan import fairseq_answers
from mmt_plugin.study.run import machine

PICTURES = {"imagination_gru": "training", "vagnet_gru": "always", "doubly_attentive_gru": "always"}


def ask(questions):
    code = sorted(questions.user_dir.glob("*.py")) if questions.user_dir else []
    facts = [
        {
            "pictures": PICTURES.get(name, "never"),
            "code": code if name == "my_model" else [],
            "widths": dict.fromkeys(["encoder", "decoder"], 128 if name.endswith("transformer") else 300),
        }
        for name, _ in questions.training
    ]
    return fairseq_answers.Answers(architectures=facts)


def use_stand_ins(set_attribute=setattr):
    set_attribute(machine, "search_path", lambda: os.environ["PATH"])
    set_attribute(fairseq_answers, "ask", ask)
