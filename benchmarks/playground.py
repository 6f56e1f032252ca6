"""How quick the playground is, in headless Chromium: python -m benchmarks.playground"""

import re
import shutil
import statistics
import subprocess
import sys
from time import perf_counter

from playwright.sync_api import Browser, sync_playwright

COMMAND = [sys.executable, "-m", "tanul", "playground", "--port", "0", "--no-browser"]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
RUNS = 5

# Presses a button, and counts the frames drawn until `done`. It runs in the page.
WATCH = """([button, until]) => new Promise((resolve) => {
  const epoch = document.getElementById("epoch");
  const shown = document.getElementById("scores").getElementsByTagName("b");
  const scores = () => [...shown].map((score) => parseFloat(score.textContent));
  const start = performance.now();
  let frames = 0, last = epoch.textContent, restarted = false;
  const watcher = new MutationObserver(() => {
    frames += epoch.textContent !== last;
    last = epoch.textContent;
    restarted ||= last === "0";
    const seconds = (performance.now() - start) / 1000;
    const done = until === "solved" ? Math.min(...scores()) >= 98 : restarted && last !== "0";
    if (!done && seconds < 8) return;
    watcher.disconnect();
    resolve([done ? seconds : Infinity, frames / seconds]);
  });
  watcher.observe(epoch, { childList: true });
  document.getElementById(button).click();
})"""


def measure(browser: Browser, seed: int) -> dict[str, float]:
    page, started = browser.new_page(viewport={"width": 1440, "height": 900}), perf_counter()
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            page.goto(f"{address}#data=spirals&seed={seed}")
            page.wait_for_selector("#play:enabled")
            usable = perf_counter() - started
            solved, frames = page.evaluate(WATCH, ["play", "solved"])
            again, _ = page.evaluate(WATCH, ["add-unit-0", "training"])
        finally:
            page.close()
            server.terminate()
    return {
        "command to usable page, s (under 2)": usable,
        "play to 98% on training and test spirals, s (under 3)": solved,
        "frames a second until then (20 or more)": frames,
        "changed layer to training again, s (under 0.5)": again,
    }


def main() -> None:
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("This needs Chromium on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        runs = [measure(browser, seed) for seed in range(RUNS)]
    for name in runs[0]:
        figures = [run[name] for run in runs]
        each = " ".join(f"{figure:.2f}" for figure in figures)
        print(f"{name:<55} median {statistics.median(figures):5.2f}   by seed: {each}")


if __name__ == "__main__":
    main()
