import pytest

from mmt_plugin.evaluation.metrics import default_tokenizer, written_without_spaces


@pytest.mark.parametrize(
    ("text", "language", "unspaced", "tokenizer"),
    [
        ("二人の子供が海辺で砂の城を作っている。", "ja", True, "ja-mecab"),
        ("二人の子供が海辺で砂の城を作っている。", None, True, "char"),
        ("二 人 の 子供 が スケートボード で 遊ん で いる 。", "ja", False, "none"),
        ("他在用 iPhone 给两个孩子拍照。", "zh_CN", True, "zh"),
        ("两 个 孩子 在 海边 。", "zh", False, "none"),
        ("เด็กสองคนกำลังสร้างปราสาททราย บนชายหาด", "th", True, "char"),
        ("เด็ก สอง คน กำลัง สร้าง ปราสาท ทราย", "th", False, "none"),
        ("ក្មេងពីរនាក់កំពុងលេងនៅឆ្នេរ។", "km", True, "char"),
        ("두 아이가 해변에서 모래성을 만들고 있다.", "ko", False, "ko-mecab"),
        ("दो बच्चे खेल रहे हैं।", "hi", False, "13a"),
        ("दो बच्चे खेल रहे हैं ।", "hi", False, "none"),
        ("هل ترى القارب؟", "ar", False, "13a"),
        ("Donaudampfschifffahrtsgesellschaftskapitäne schlafen.", None, False, "13a"),
        ("The sign says 欢迎光临北京 in red letters above the door.", "en", False, "13a"),
        ("Tu vois le bateau ?\nOù ça ?\nIl est là.", "fr", False, "13a"),
        ("Two dogs (brown)", "en", False, "13a"),
        ("a man &apos;s &quot; dog &quot; runs .\nst. louis .", "en", False, "none"),
        ("", None, False, "none"),
    ],
)
def test_the_text_decides_the_tokeniser(text, language, unspaced, tokenizer):
    lines = text.splitlines()
    assert (written_without_spaces(lines), default_tokenizer(lines, language)) == (unspaced, tokenizer)
