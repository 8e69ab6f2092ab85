import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from torch.nn import functional

from corpora.cleaning import clean_plot, clean_text, split_genres, year_in_title
from corpora.vocabulary import Vocabulary, tokenize
from plotrec.core.torch_loop import run_epochs
from plotrec.encoders.genres_and_years import GenresAndYears
from plotrec.encoders.networks.cnn import WIDTHS, PlotCnn
from plotrec.encoders.user_attributes import user_levels
from plotrec.solvers.kernel_ridge import fit_kernel_ridge


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("A cook&#039;s  tale &amp;amp; more.<br />The end. (Source: ANN)", "A cook's tale & more. The end."),
        ("She flies.\n\n[Written by Some Site]", "She flies."),
        ("No synopsis information has been added to this title. Help improve it.", ""),
        ("N/A", ""),
        ("No plot against the king can succeed.", "No plot against the king can succeed."),
        ("Cut&copy, when 1 < 2 and 3 > 2 (from memory).", "Cut&copy, when 1 < 2 and 3 > 2 (from memory)."),
    ],
)
def test_plots_are_cleaned(raw, clean):
    assert clean_plot(raw) == clean


@given(st.text())
def test_cleaning_leaves_one_trimmed_line(text):
    assert clean_text(text) == " ".join(clean_text(text).split())


def test_genres_and_years():
    assert split_genres("War|Drama") == split_genres("Drama, War") == split_genres("['Drama', 'War']")
    assert split_genres("(no genres listed)") == []
    assert year_in_title("2001: A Voyage(1968) ") == 1968
    assert np.isnan(year_in_title("1984"))


def test_tokens_keep_the_words_of_a_plot():
    assert tokenize(["The computer cries FIRE, and it's 1999!"]) == [["comput", "cri", "fire"]]
    assert tokenize(["灯塔看守", "Старый маяк", "हिंदी कहानी"]) == [
        list("灯塔看守"),
        ["старый", "маяк"],
        ["हिंदी", "कहानी"],
    ]


def test_vocabulary_drops_common_words_and_matches_scikit_learn(data):
    tokens = tokenize(data.items["plot"])
    vocabulary = Vocabulary.fit(tokens, size=50)
    assert len(vocabulary) == 50
    assert "meanwhil" in tokens[0]
    assert "meanwhil" not in vocabulary.words
    reference = TfidfVectorizer(analyzer=list, vocabulary=vocabulary.words, sublinear_tf=True).fit_transform(tokens)
    np.testing.assert_allclose(vocabulary.read(tokens).tfidf.toarray(), reference.toarray(), atol=1e-6)


def test_sentences_are_cut_and_padded():
    sentences = Vocabulary(["a", "b"], np.ones(2, np.float32)).read([["b", "x", "a"], ["a"] * 300]).sentences
    assert sentences.tolist() == [[1, 0] + [2] * 248, [0] * 250]


def test_the_cnn_and_its_gradients_match_plain_convolutions():
    torch.manual_seed(0)
    vectors = torch.cat([torch.randn(30, 6), torch.zeros(1, 6)])
    network, lengths = PlotCnn(vectors, filters=4, hidden=5, outputs=3), [1, 4, 9, 16]
    words = torch.randint(30, (4, 20)).masked_fill(torch.arange(20) >= torch.tensor(lengths)[:, None], 30)

    def plain(row, length):
        matrix = vectors[row].T[None]
        pooled = [
            functional.conv1d(matrix, bank.weight.view(4, width, 6).transpose(1, 2), bank.bias)[0, :, :length].amax(1)
            for width, bank in zip(WIDTHS, network.filters, strict=True)
        ]
        return network.output(network.projection(torch.cat(pooled).relu()).tanh()).tanh()

    fast, slow = network(words), torch.stack([plain(*pair) for pair in zip(words, lengths, strict=True)])
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(network.layers(words)["output"], slow)
    gradients = [torch.autograd.grad(output.square().sum(), network.parameters()) for output in (fast, slow)]
    torch.testing.assert_close(*gradients)


def test_fixed_weights_give_kernel_ridge_on_the_summed_kernel():
    rng = np.random.default_rng(0)
    blocks = {"a": rng.normal(size=(60, 4)), "b": 7 * rng.normal(size=(60, 9))}
    targets = blocks["a"][:, :2] + 0.1 * blocks["b"][:, :2] + rng.normal(size=(60, 2))
    ridge, _ = fit_kernel_ridge(blocks, targets, np.ones(60), {"a": 0.8, "b": 0.2})
    np.testing.assert_allclose(ridge.weights, [0.8, 0.2])
    grams = [(block - block.mean(0)) @ (block - block.mean(0)).T for block in blocks.values()]
    kernel = sum(weight * gram / gram.diagonal().mean() for weight, gram in zip([0.8, 0.2], grams, strict=True))
    centred, fitted = targets - targets.mean(0), ridge.predict(blocks) - targets.mean(0)
    # At the optimum, kernel @ residuals = penalty * fitted, which reveals the penalty that was chosen.
    penalty = np.vdot(kernel @ (centred - fitted), fitted) / np.vdot(fitted, fitted)
    reference = ReferenceRidge(alpha=penalty, kernel="precomputed").fit(kernel, centred).predict(kernel)
    np.testing.assert_allclose(fitted, reference, atol=1e-4)


def test_learned_weights_are_convex_and_find_the_useful_kernel():
    rng = np.random.default_rng(0)
    blocks = {"noise": rng.normal(size=(300, 40)), "signal": rng.normal(size=(300, 5)), "absent": np.zeros((300, 0))}
    targets = blocks["signal"] @ rng.normal(size=(5, 3)) + rng.normal(size=(300, 3))
    ridge, _ = fit_kernel_ridge(blocks, targets, np.ones(300))
    assert ridge.weights.sum() == pytest.approx(1)
    assert ridge.weights[1] > 0.95
    assert ridge.weights[2] == 0


def test_an_item_is_predicted_without_its_own_target():
    rng = np.random.default_rng(0)
    blocks = {"wide": rng.normal(size=(200, 150))}
    noise = rng.normal(size=200)
    ridge, held_out = fit_kernel_ridge(blocks, (blocks["wide"].sum(1) / 4 + noise)[:, None], np.ones(200))
    truth = blocks["wide"].sum(1) / 4
    assert np.corrcoef(ridge.predict(blocks)[:, 0] - truth, noise)[0, 1] > 0.5
    assert abs(np.corrcoef(held_out[:, 0] - truth, noise)[0, 1]) < 0.2


def test_a_year_past_the_catalogue_counts_as_its_latest():
    attributes = GenresAndYears.fit(pd.DataFrame({"genres": "Drama", "year": np.linspace(1950, 2000, 50)}))
    rows = attributes.blocks(pd.DataFrame({"genres": "drama", "year": [2000.0, 2030.0, 1950.0]}))["year"]
    np.testing.assert_array_equal(rows[0], rows[1])
    assert not np.allclose(rows[0], rows[2])


def test_user_attributes_bin_numbers_and_ignore_names():
    users = pd.DataFrame({"age": range(200), "name": [f"n{n}" for n in range(200)], "sex": ["F", "f", "M", ""] * 50})
    levels = user_levels(users.astype(str))
    assert {name: len(set(codes)) for name, codes in levels.items()} == {"age": 8, "sex": 3}


def test_early_stopping_restores_the_best_epoch():
    network, errors, weights = torch.nn.Linear(1, 1), iter([3.0, 1.0, 2.0, 2.5, 0.0]), []

    def validate():
        weights.append(network.bias.item())
        return next(errors)

    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    seen = run_epochs(network, optimizer, range(9), lambda: [0], lambda _: network.bias.sum(), validate=validate)
    assert seen == [3.0, 1.0, 2.0, 2.5]
    assert network.bias.item() == weights[1] != weights[3]
