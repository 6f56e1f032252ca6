"""Each kind of page in a real browser: on a phone, on paper and in the dark."""

import shlex

import numpy as np
import polars as pl
import pytest

import tanul
from tanul.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::tanul.DataWarning")
SHARED = "the reading of the sensor at the northern inlet of the plant, number "
LONG, CHINESE = (
    [SHARED + "one", SHARED + "two"],
    "工厂北侧进水口处传感器在清晨测得的水温读数的平均值",
)
KINDS = ["train", "classes", "compare", "cluster", "forecast", "explain"]
# What reaches beyond the window, unless the reader can scroll to it.
CUT_OFF = """() => [...document.querySelectorAll("article *")].filter((one) => {
  const holder = one.closest(".scroll");
  const scrolls = holder && holder !== one && getComputedStyle(holder).overflowX == "auto";
  const edge = (one.parentElement.closest("figure") ?? document.body).getBoundingClientRect().right;
  return !scrolls && one.getBoundingClientRect().right > edge + 1;
}).map((one) => one.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("pages"), np.random.default_rng(0).normal(size=(300, 3))
    kinds = [f"{SHARED}{k}" for k in np.digitize(x[:, 0], np.linspace(-1.5, 1.5, 13))]
    table = pl.DataFrame(x, [*LONG, CHINESE]).with_columns(
        year=1720 + pl.int_range(300), price=1e6 * (9 + x[:, 0] + x[:, 2]), kind=pl.Series(kinds)
    )
    table.write_csv(file := folder / "it's mine.csv")
    commands = {
        "train": "train -t price --effort quick",
        "classes": "train -t kind --effort quick",
        "compare": "compare -t kind --drop year --method bayes --method linear",
        "cluster": "cluster --groups 3 --decimal .",
        "forecast": "forecast -t price --time year --horizon 5",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, command in commands.items():
            verb, *options = command.split()
            assert not run([verb, file.name, *options, "--report", f"{name}.html"])
        assert not run(["explain", file.name, "-t", CHINESE, "-o", "explain.html"])
    return folder


@pytest.fixture
def page(browser):
    yield (page := browser.new_page())
    page.close()


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_off_on_a_phone_or_on_paper(page, pages, kind):
    page.goto((pages / f"{kind}.html").as_uri())
    for media, width in ("screen", 375), ("print", 700):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(CUT_OFF) == []


def test_long_names_stay_apart_and_a_page_follows_the_readers_scheme(page, pages):
    page.goto((pages / "train.html").as_uri())
    names = page.locator("section:has-text('Importance') td.words").all_inner_texts()
    assert {name[-3:] for name in names if "…" in name} >= {"one", "two"}
    colour = "() => getComputedStyle(document.querySelector('article')).backgroundColor"
    assert page.evaluate(colour) == "rgb(255, 255, 255)"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) == "rgb(20, 24, 31)"


@pytest.mark.parametrize("kind", ["compare", "cluster"])
def test_the_command_at_the_end_can_be_copied(page, pages, kind, monkeypatch):
    page.goto((pages / f"{kind}.html").as_uri())
    monkeypatch.chdir(pages)
    assert not run(shlex.split(page.inner_text("section:last-child code"))[1:])
    if kind == "compare":
        assert "year" in tanul.load("it's mine.tanul").run.left_out
    else:
        assert pl.read_csv("it's mine-groups.csv")["prediction"].n_unique() == 3
