"""Where downloads and fetched plots are kept."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    return Path(os.environ.get("PLOTREC_HOME") or user_data_path("plotrec", appauthor=False)).expanduser()
