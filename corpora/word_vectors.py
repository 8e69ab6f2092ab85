"""Word2Vec, trained on the catalogue's own plots."""

from collections.abc import Sequence

import numpy as np
from gensim.models import Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from numpy.typing import NDArray

from corpora.progress import Progress, silent

_STAGE = "Word vectors"
_WORDS_TO_READ = 1_800_000  # a small catalogue needs more passes than a large one
_EPOCH_RANGE = (2, 20)


class _Reporter(CallbackAny2Vec):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self._progress, self._done = progress, 0

    def on_epoch_end(self, model: Word2Vec) -> None:
        self._done += 1
        self._progress(_STAGE, self._done, model.epochs)


def word_vectors(
    plots: Sequence[NDArray[np.int32]], words: int, size: int, seed: int, progress: Progress = silent
) -> NDArray[np.float32]:
    """Skip-gram vectors by hierarchical softmax, a row for each of `words` and a last row of zeros for padding."""
    vectors = np.zeros((words + 1, size), np.float32)
    epochs = int(np.clip(round(_WORDS_TO_READ / sum(map(len, plots))), *_EPOCH_RANGE))
    progress(_STAGE, 0, epochs)
    # One worker: with more, a seed does not repeat.
    model = Word2Vec(
        [plot.tolist() for plot in plots if len(plot)],
        vector_size=size,
        sg=1,
        hs=1,
        negative=0,
        min_count=1,
        epochs=epochs,
        workers=1,
        seed=seed,
        callbacks=[_Reporter(progress)],
    )
    vectors[model.wv.index_to_key] = model.wv.vectors
    return vectors
