"""The page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

import tanul

expect.set_options(timeout=30_000)
SOLVED = re.compile(r"^(100|9[89](\.\d)?)%")


def test_it_learns_steps_and_leaves_other_tabs_alone(visit):
    other, page = visit("data=xor"), visit("data=circles&rate=0.03")
    page.focus("#play")
    page.keyboard.press("Enter")
    expect(page.locator("#scores b").nth(1)).to_have_text(SOLVED)
    expect(other.locator("#epoch")).to_have_text("0")

    page.click("#walk")
    expect(page.locator("#walk-title")).to_have_text("One row goes in")
    page.click("#next")
    expect(page.locator("math").first).to_have_attribute("aria-label", "z2 = X W1 + b1")
    page.click("[data-lang=hu]")
    expect(page.locator("#walk-title")).to_have_text("Előre: 1. rejtett réteg")
    expect(page.locator("#epoch")).not_to_have_text("0")

    page.click("#add-layer")
    expect(page.locator("#epoch")).to_have_text("0")
    page.reload()
    expect(page.locator("#depth b")).to_have_text("3 rejtett réteg")


def test_an_upload_stays_text_and_its_model_predicts_the_same(visit, messy, tmp_path):
    messy.write_excel(path := tmp_path / "my rows.xlsx")
    page = visit()
    page.set_input_files("#file", path)
    page.select_option("#set-target", "kind")
    expect(page.locator("#legend")).to_contain_text("<i>high</i>")
    expect(page.locator("#typed")).to_contain_text(messy.columns[2])
    assert not page.locator("main img").count()
    page.click("#once")
    expect(page.locator("#epoch")).to_have_text("1")

    row = dict(zip(messy.drop("kind").columns, [0.5, "2024-02-01", 5030, "red", 53], strict=True))
    page.select_option("#typed-3", label="red")
    for place in (0, 1, 2, 4):
        page.fill(f"#typed-{place}", str([*row.values()][place]))
    with page.expect_download() as download:
        page.click("[data-take=model]")
    model = tanul.load(download.value.path())
    label, percent = page.inner_text("#answer").strip(), page.inner_text("#odds b").strip("%")
    assert model.predict(row).tolist() == [label]
    assert 100 * model.predict_proba(row).max() == pytest.approx(float(percent), abs=0.06)


def test_points_are_drawn_by_mouse_and_keyboard(visit):
    page = visit("data=drawn")
    expect(page.locator("#play")).to_be_disabled()
    page.click("#map", position={"x": 80, "y": 80})
    page.click("#brush-1")
    for key in ["ArrowRight", "ArrowDown"] * 5 + ["Enter"]:
        page.press("#map", key)
    expect(page.locator("#rows")).to_contain_text("2 rows to train")
    page.click("#play")
    expect(page.locator("#scores b")).to_have_text("100%")
    page.click("[data-take=python]")
    expect(page.locator("#code")).to_contain_text("'class': ['A', 'B']")


def test_a_bad_address_divergence_and_a_bad_file_are_explained(visit):
    page = visit("hidden=999")
    expect(page.locator("#alert")).to_contain_text("hidden must be")
    page = visit("data=curve&activation=linear&optimiser=sgd&rate=10")
    page.click("#play")
    expect(page.locator("#alert")).to_contain_text("Training diverged")
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate("dropped => dropped.items.add(new File(['no workbook'], 'broken.xlsx'))")
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator("#alert")).to_contain_text("broken.xlsx")
    expect(page.locator("#scores")).not_to_be_empty()
