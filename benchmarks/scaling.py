"""How a default fit grows with the data. All of it is generated, so only time and memory mean anything.

python benchmarks/scaling.py [USERS,ITEMS,RATINGS ...]
"""

import pickle
import sys
import tempfile
from pathlib import Path

from timing import measure

import plotrec

SIZES = ("6000,4000,500000", "60000,4000,5000000", "6000,40000,500000")
FIT = "import pickle, sys, plotrec; plotrec.train(pickle.load(open(sys.argv[1], 'rb')))"

if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        users, items, ratings = map(int, size.split(","))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data")
            path.write_bytes(pickle.dumps(plotrec.sample(users, items, ratings)))
            print(
                f"{users:,} users, {items:,} items, {ratings:,} ratings: {measure(sys.executable, '-c', FIT, path)}",
                flush=True,
            )
