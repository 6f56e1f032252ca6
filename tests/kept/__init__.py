"""The data and the calls behind the files in tests/fixtures, which are never regenerated.

`CASES` drives both the writing of a format version's folder and its test. A case may be added, but
the data and the calls of one that has a file must stay as they are.
"""

from pathlib import Path

from kept.checkpoints import CHECKPOINTS
from kept.models import MODELS
from kept.networks import NETWORKS

FOLDER = Path(__file__).parent.parent / "fixtures"
CASES = {f"{name}.tanul": case for name, case in (MODELS | NETWORKS).items()}
CASES |= {f"{name}.checkpoint": case for name, case in CHECKPOINTS.items()}
