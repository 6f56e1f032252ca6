"""A running playground, and Chromium pointed at it."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def running():
    command = [sys.executable, "-m", "tanul", "playground", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def address():
    with running() as (_, address):
        yield address


@pytest.fixture
def own_server():
    with running() as both:
        yield both


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, address):
    """Opens a tab. An error on its console, or a request to elsewhere, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1440, "height": 900}), []
    context.on("console", lambda line: line.type == "error" and faults.append(line.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda asked: address[:-1] in asked.url or faults.append(asked.url))

    def open_tab(settings=""):
        page = context.new_page()
        page.goto(f"{address}#{settings}")
        page.wait_for_selector("#datasets button")
        return page

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture(scope="session")
def messy():
    """Numbers far from 0, empty cells, text, dates, and names that look like code."""
    random = np.random.default_rng(0)
    size, idle = random.normal(5000, 20, 120).round(1), random.random(120).round(3)
    colour = random.choice(["red", "green", "<b>blue</b>"], 120)
    price = (size - 5000) / 10 + 3 * (colour == "red") + 50
    return pl.DataFrame(
        {
            "idle": [None if k % 9 == 0 else value for k, value in enumerate(idle)],
            "day": (
                np.datetime64("2024-01-01") + random.integers(0, 90, 120).astype("m8[D]")
            ).astype(str),
            "<img src=x onerror=alert(1)>": size,
            "colour": colour,
            "kind": np.array(["low", "mid", "<i>high</i>"])[np.digitize(price, [50, 52])],
            "price'\"); exit(3) #": price.round(2),
        }
    )
