from xml.etree import ElementTree

from mmt_plugin.evaluation.rare_words import WordBucket
from mmt_plugin.study.report.page import plots
from mmt_plugin.study.report.results import Run, System


def system(embedding):
    return System("nmt_gru", "nmt_gru", embedding, False, f"nmt_gru {embedding}")


GLOVE = system("glove")


def curves(**histories):
    runs = [
        Run(name, "study", "en-de", system(name), 1, name, "finished", "", history, {}, {})
        for name, history in histories.items()
    ]
    return ElementTree.fromstring(
        plots.learning_curves(runs, plots.colours_for([run.system for run in runs]))
    )


def epochs(*scores):
    return [{"epoch": epoch, "bleu": bleu, "nll_loss": 9 / epoch} for epoch, bleu in enumerate(scores, 1)]


def vertical_ticks(image, panel):
    axes = image.find(f".//*[@id='axes_{panel}']")
    ticks = (part for part in axes.iter() if part.get("id", "").startswith("ytick"))
    return [float("".join(tick.itertext()).replace("−", "-")) for tick in ticks]


def test_the_close_up_shows_where_systems_end():
    image = curves(random=epochs(9.0, 30.0, 36.1, 36.4), glove=epochs(13.0, 33.0, 37.0, 36.8))
    whole, close_up = vertical_ticks(image, 1), vertical_ticks(image, 2)
    assert whole[0] <= 10 and whole[-1] >= 35
    assert (close_up[0], close_up[-1]) == (33, 37)


def test_of_equal_scores_the_dot_marks_the_last():
    axes = curves(random=epochs(1.0, 3.0, 3.0, 2.0)).find(".//*[@id='axes_1']")
    ticks = (part for part in axes.iter() if part.get("id", "").startswith("xtick"))
    places = {"".join(tick.itertext()).strip(): tick.find(".//{*}use").get("x") for tick in ticks}
    (dot,) = axes.findall("./{*}g/{*}g[@clip-path]/{*}use")
    assert dot.get("x") == places["3"]


def test_a_flat_curve_is_not_shrunk():
    image = curves(random=epochs(0.5, 1.0, 1.5))
    assert vertical_ticks(image, 2) == vertical_ticks(image, 1)


def test_a_run_without_validation_bleu_shows_its_loss():
    ticks = vertical_ticks(curves(random=[{"epoch": 1, "nll_loss": 5.0}, {"epoch": 2, "nll_loss": 3.0}]), 3)
    assert (ticks[0], ticks[-1]) == (3, 5)


def rare_words(baselines):
    systems = {GLOVE: [WordBucket("1", 3, 10, 10), WordBucket("2", 8, 10, 10)]}
    return ElementTree.fromstring(plots.rare_words(systems, baselines, 1, plots.colours_for([GLOVE])))


def test_the_gain_in_rare_words_is_over_the_baseline():
    image = rare_words({GLOVE: [WordBucket("1", 1, 10, 10), WordBucket("2", 9, 10, 10)]})
    gains = vertical_ticks(image, 2)
    assert (gains[0], gains[-1]) == (-10, 20)


def test_without_a_baseline_there_is_no_empty_plot_of_gains():
    image = rare_words({})
    scores = vertical_ticks(image, 1)
    assert (scores[0], scores[-1]) == (30, 80)
    assert image.find(".//*[@id='axes_2']") is None
