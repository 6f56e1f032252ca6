"""From tests/, `python -m kept fixtures/version-2` writes each case that the folder lacks."""

import json
import sys
import warnings
from pathlib import Path

import tanul
from kept import CASES


def write_missing(folder):
    """No file and no answer that is already there is ever replaced."""
    folder.mkdir(exist_ok=True)
    listing = folder / "answers.json"
    answers = json.loads(listing.read_text(encoding="utf-8")) if listing.exists() else {}
    for name, case in CASES.items():
        if name in answers:
            continue
        if (folder / name).exists():
            sys.exit(f"{folder / name} exists, though it has no answers. It was left as it is.")
        answers[name] = case.write(folder / name)
        lines = (
            f"{json.dumps(key)}: {json.dumps(answer, ensure_ascii=False)}"
            for key, answer in answers.items()
        )
        listing.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8", newline="\n")
        print(f"Wrote {name}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", tanul.DataWarning)
    write_missing(Path(sys.argv[1]))
