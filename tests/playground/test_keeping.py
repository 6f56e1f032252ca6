"""In a real browser: what is typed is read as meant, and no work is lost."""

import polars as pl
import pytest
from playwright.sync_api import expect

import tanul

LONG = "the price for which the house was sold in the end, with all fees and taxes"


@pytest.fixture
def sales(tmp_path):
    rows = [
        f"{50 + k % 23},5;{k % 9}%;2024-01-{1 + k % 28:02} {k % 24:02}:30;{'ab'[k % 2]};"
        f"{66_000_000 + 10_000 * (k % 23)}"
        for k in range(80)
    ]
    (path := tmp_path / "sales.csv").write_text("\n".join([f"area;rate;when;kind;{LONG}", *rows]))
    return path


def trained(page):
    page.click("#once")
    expect(page.locator("#epoch")).to_have_text("1")
    return page


def test_recall_reads_cells_as_the_file_had_them(visit, sales):
    page = visit()
    page.set_input_files("#file", sales)
    expect(page.locator("#typed")).to_contain_text("area")
    trained(page).select_option("#typed-3", "")
    for place, text in enumerate(["62,5", "7", "2024-01-09T13:30"]):
        page.fill(f"#typed-{place}", text)
    expect(page.locator("#read-1")).to_have_text("= 7%")
    with page.expect_download() as download:
        page.click("[data-take=model]")
    row = {"area": 62.5, "rate": "7%", "when": "2024-01-09 13:30", "kind": None}
    wanted = tanul.load(download.value.path()).predict(row)[0]
    shown = page.inner_text("#answer").rpartition(" ")[2]
    assert float(shown.replace(",", "")) == pytest.approx(wanted, abs=1000) and "e" not in shown
    assert page.eval_on_selector("#answer", "one => one.scrollWidth <= one.clientWidth")


def test_another_file_is_read_afresh_after_a_reload(visit, sales):
    page = visit()
    page.set_input_files("#file", sales)
    page.select_option("#set-target", "area")
    page.wait_for_url("**target=area*")
    page.reload()
    page.wait_for_selector("#datasets button")
    page.set_input_files("#file", sales.rename(sales.with_name("other.csv")))
    expect(page.locator("#set-target")).to_have_value(LONG)


def test_a_network_outlives_its_own_tile_another_tile_and_a_wrong_file(visit, tmp_path):
    page = trained(visit("data=xor&hidden=3"))
    page.click("#data-xor")
    page.click("#data-circles")
    expect(page.locator("#epoch")).to_have_text("0")
    page.click("#data-xor")
    expect(page.locator("#epoch")).to_have_text("1")
    (tmp_path / "letter.pdf").write_bytes(b"%PDF-1.4")
    page.set_input_files("#file", tmp_path / "letter.pdf")
    expect(page.locator("#alert")).to_be_in_viewport()
    page.click("#once")
    expect(page.locator("#epoch")).to_have_text("2")


def test_huge_values_are_drawn(visit, tmp_path):
    pl.DataFrame({"x": [1e18 * (k + 1.5) for k in range(40)], "y": [0.5, 1.5] * 20}).write_csv(
        tmp_path / "huge.csv"
    )
    page = visit()
    page.set_input_files("#file", tmp_path / "huge.csv")
    expect(page.locator("#set-target")).to_have_value("y")
    trained(page)


def test_quick_clicks_are_all_kept_and_one_line_is_too_little(visit):
    page = visit("data=drawn&points=0_0_0,0_1_1")
    expect(page.locator("#prompt")).not_to_be_empty()
    page.eval_on_selector(
        "#map",
        """map => { for (const key of Array(5).fill(["ArrowRight", "Enter"]).flat())
                      map.dispatchEvent(new KeyboardEvent("keydown", { key })); }""",
    )
    page.wait_for_function("() => decodeURIComponent(location.hash).split('_').length == 15")


def test_a_rate_that_ruins_training_is_named_on_the_screen(visit):
    page = visit("data=spirals&rate=10")
    page.set_viewport_size({"width": 900, "height": 600})
    page.click("#play")
    page.locator("#recall, #typed").first.scroll_into_view_if_needed()
    expect(page.locator("#alert")).to_contain_text("lower learning rate")
    expect(page.locator("#alert")).to_be_in_viewport()


def test_a_tap_on_a_neuron_that_is_then_removed_freezes_nothing(visit):
    page = visit("data=xor&hidden=8,8,8")
    box = page.locator("#network").bounding_box()
    for share in 0.68, 0.7, 0.72, 0.74:  # a finger never leaves the canvas as a mouse does
        at = {
            "clientX": box["x"] + share * box["width"],
            "clientY": box["y"] + 0.45 * box["height"],
        }
        page.dispatch_event("#network", "pointermove", at)
    for left in "2 hidden layers", "1 hidden layer", "0 hidden layers":
        page.dispatch_event("#fewer-layer", "click")
        expect(page.locator("#depth b")).to_have_text(left)
    trained(page)


def test_without_the_engine_no_button_looks_alive(browser, own_server):
    process, address = own_server
    (page := browser.new_page()).goto(address)
    trained(page)
    process.kill()
    expect(page.locator("#alert")).to_be_visible()
    page.set_viewport_size({"width": 900, "height": 600})
    expect(page.locator("main button:enabled, #play:enabled")).to_have_count(0)
    page.close()


def test_drawn_points_outlive_another_data_set_and_a_reload(visit):
    page = visit("data=drawn&points=0_0_0,1_1_1,2_0_1")
    expect(page.locator("#rows")).to_contain_text("3 rows")
    page.click("#data-xor")
    page.wait_for_url("**data=xor*")
    page.reload()
    page.click("#data-drawn")
    expect(page.locator("#rows")).to_contain_text("3 rows")
