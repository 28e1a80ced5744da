import pytest


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("embeddings prepare --dict a --vectors v --dict=b", "--dict"),
        ("features extract --images a --list l --images b", "--images"),
        ("score --train-text a hyp --reference r --reference s --train-text b", "--train-text"),
    ],
)
def test_a_second_input_is_refused(mmt, command, flag):
    result = mmt(*command.split())
    assert result.exit_code == 2 and f"{flag} is given 2 times, but takes one value" in result.stderr


def test_a_setting_can_be_overridden_but_not_in_silence(mmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table").write_text("a 3 4\n")
    (tmp_path / "dict").write_text("a 1\n")
    command = "embeddings prepare --vectors table --dict dict --output out --debias none --json --json"
    result = mmt(*command.split(), "--norm", 1, "--norm", 10)
    assert result.stderr == "Warning: --norm is given 2 times. Only the last value, 10, is used.\n"
    assert (tmp_path / "out").read_text().endswith("a 6 8\n")
