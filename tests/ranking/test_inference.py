"""The compiled losses against the plain versions, with repeats, several queries and histograms."""

from itertools import permutations

import numpy as np
import pytest
from scipy import optimize

from tests.helpers import draw_binary_labels
from tp_ranking import reference
from tp_ranking.engine.binned_hinge import compute_binned_hinge
from tp_ranking.engine.histogram import choose_bin_count
from tp_ranking.engine.inference import Queries
from tp_ranking.engine.permutohedron import find_closest_plane
from tp_ranking.engine.smooth_ap import compute_binned_smoothed_loss, compute_smoothed_loss


def draw_scores(rng, labels):
    """Return scores of a random scale and separation, with ties in a third of the draws."""
    scores = rng.normal(size=len(labels)) + rng.choice([0, 1, 4]) * labels
    return 10.0 ** rng.uniform(-2, 1.5) * scores.round(rng.choice([0, 6, 6]))


def test_hinge_with_repeats_and_queries_equals_the_plain_version(rng):
    for _ in range(300):
        row_count, query_count = rng.integers(2, 40), rng.integers(1, 4)
        labels, query = rng.random(row_count) < rng.random(), rng.integers(query_count, size=40)
        query, scores = np.int32(query[:row_count]), draw_scores(rng, labels)
        counts = rng.integers(rng.choice([2, 6]), size=row_count)
        queries = Queries(labels, query, repeat_counts=np.float64(counts))
        repeated = [np.repeat(array, counts) for array in (scores, labels, query)]
        expected = sum(
            fraction * reference.hinge(repeated[0][repeated[2] == q], repeated[1][repeated[2] == q])
            for q, fraction in enumerate(queries.query_fractions)
            if fraction
        )
        assert queries.compute_hinge(scores)[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "compute_loss", [Queries.compute_hinge, Queries.compute_ramp, compute_smoothed_loss]
)
def test_repeat_counts_equal_repeated_rows(rng, compute_loss):
    for _ in range(30):
        labels, counts = draw_binary_labels(rng, 60, 20) > 0, rng.integers(20, size=60)
        scores = 10.0 ** rng.uniform(-2, 1) * (rng.normal(size=60) + labels)
        rows = np.arange(60).repeat(counts)
        expected, expected_gradient = compute_loss(Queries(labels[rows]), scores[rows])
        value, gradient = compute_loss(Queries(labels, repeat_counts=np.float64(counts)), scores)
        assert value == pytest.approx(expected, abs=1e-12)
        np.testing.assert_allclose(gradient, np.bincount(rows, expected_gradient, 60), atol=1e-12)


def test_binned_hinge_is_a_cutting_plane_of_the_exact_hinge(rng):
    for _ in range(200):
        labels = draw_binary_labels(rng, 80) > 0
        queries = Queries(labels, repeat_counts=np.float64(rng.integers(1, 4, size=80)))
        scores = draw_scores(rng, labels)
        value, gradient = compute_binned_hinge(queries, int(rng.choice([1, 3, 30])), scores)
        for other in (scores, 0 * scores, draw_scores(rng, labels)):
            assert value + gradient @ (other - scores) <= queries.compute_hinge(other)[0] + 1e-12


@pytest.mark.parametrize("positive_fraction", [0.002, 0.05, 0.5, 0.95])
@pytest.mark.parametrize("degrees_of_freedom", [2, 100])
def test_histogram_losses_are_close_to_the_exact_ones(rng, positive_fraction, degrees_of_freedom):
    labels = rng.random(50_000) < positive_fraction
    scores, queries = rng.standard_t(degrees_of_freedom, 50_000) + 2 * labels, Queries(labels)
    bin_count = choose_bin_count(queries)
    for compute_binned, compute_exact, scale in (
        (compute_binned_hinge, Queries.compute_hinge, 0.1),
        (compute_binned_smoothed_loss, compute_smoothed_loss, 5),
    ):
        expected = compute_exact(queries, scale * scores)[0]
        actual = compute_binned(queries, bin_count, scale * scores)[0]
        assert actual == pytest.approx(expected, abs=1e-4)


def test_projection_is_the_closest_average_of_permutations(rng):
    """The oracle enumerates the vertices: no vertex may be at an acute angle from the target."""
    for _ in range(40):
        labels, query = np.arange(8) % 2 == 0, np.int32(rng.permutation(8) // 5)
        queries = Queries(labels, query)
        scores, target = rng.normal(size=(2, 8)) / 4
        weights = queries.compute_hinge(scores)[1]
        projection = find_closest_plane(queries, queries.solve_inference(scores), target)
        for block in set(zip(query, labels, strict=True)):
            rows = (query == block[0]) & (labels == block[1])
            vertices = np.array(list(permutations(weights[rows])))
            assert ((vertices - projection[rows]) @ (target - projection)[rows]).max() < 1e-12
            system = np.vstack((vertices.T, np.ones(len(vertices))))
            assert optimize.nnls(system, np.append(projection[rows], 1))[1] < 1e-9


def test_projection_with_repeat_counts_is_a_cutting_plane(rng):
    for _ in range(100):
        labels, query = rng.random(40) < 0.4, np.int32(rng.integers(2, size=40))
        queries = Queries(labels, query, repeat_counts=np.float64(rng.integers(4, size=40)))
        scores, target = draw_scores(rng, labels), rng.normal(size=40) * 10.0 ** rng.uniform(-3, 1)
        ranking = queries.solve_inference(scores)
        projection = find_closest_plane(queries, ranking, target)
        assert not projection[queries.repeat_counts == 0].any()
        for other in (scores, target, projection, np.ones(40), -np.ones(40)):
            plane = ranking.loss + projection @ other
            assert plane <= queries.compute_hinge(other)[0] + 1e-10
