"""Known incorrect implementations of loss-augmented inference, which hints can identify."""

from collections.abc import Iterator

import numpy as np

from tp_common.arrays import Array
from tp_common.exercise.checks.answer_key import MistakeIds
from tp_ranking import reference


def _sum_suffixes(table: Array) -> Array:
    """Return, for each row i, the sum of rows i to the last."""
    return np.cumsum(table[::-1], axis=0)[::-1]


def _find_best_slots(table: Array) -> Array:
    """Return each negative's best slot, the one after all positives included."""
    return np.vstack((table, np.zeros(table.shape[1]))).argmax(axis=0)


def _insert_negatives(positives: Array, negatives: Array, slots: Array, shift: int = 1) -> Array:
    """Insert negative j at index ``slots[j] + shift * j`` of the list of positives."""
    ranking = positives.tolist()
    for j, negative in enumerate(negatives):
        ranking.insert(slots[j] + shift * j, negative)
    return np.array(ranking)


def _compute_precision_term(k: Array, j: Array) -> Array:
    """Return the precision that positive k loses when negative j passes it."""
    return k / ((k + j) * (k + j - 1))


def _compute_gain_terms(s: Array, t: Array) -> tuple[Array, Array, Array, Array]:
    """Return k, j and the two terms of the gain, with a row per positive."""
    k, j = np.arange(1, len(s) + 1)[:, None], np.arange(1, len(t) + 1)
    return k, j, _compute_precision_term(k, j), -2 * (s[:, None] - t) / len(t)


def _iter_incorrect_slots(s: Array, t: Array) -> Iterator[tuple[MistakeIds, Array]]:
    """Yield the ids of each mistake in the gain table, and the slots that it gives."""
    P, N = len(s), len(t)
    k, j, precision, score = _compute_gain_terms(s, t)
    correct = _sum_suffixes(precision + score)
    for table_mistake_id, table in (
        ("", correct),
        ("gains_not_summed", precision + score),
        ("misbracketed_formula", _sum_suffixes(precision) / P + score),
        ("score_term_times_p", _sum_suffixes(precision / P + score)),
    ):
        yield table_mistake_id, _find_best_slots(table)
        yield tuple(filter(None, (table_mistake_id, "last_slot_missing"))), table.argmax(axis=0)
        yield (
            tuple(filter(None, (table_mistake_id, "handout_one_slot"))),
            table.argmax(0) + (table.max(0) < 0),
        )
    yield "slot_too_late", np.minimum(_find_best_slots(correct) + 1, P)
    yield "lowest_gain", _find_best_slots(-correct)
    yield "first_positive_gain", np.vstack((correct > 0, np.ones(N))).argmax(axis=0)
    yield "greedy_slot", P - np.cumprod((precision + score > 0)[::-1], axis=0).sum(axis=0)
    yield "prefix_sum", _find_best_slots(np.cumsum(precision + score, axis=0))
    factors = (
        (0.5, "score_term_halved"),
        (2, "score_term_doubled"),
        (N, "score_term_times_n"),
    )
    for factor, mistake_id in (
        *factors,
        (1 / P, "score_term_over_p"),
        (N / (P + N), "score_term_over_rows"),
    ):
        yield mistake_id, _find_best_slots(_sum_suffixes(precision + factor * score))
    for dk, dj in ((1, 0), (0, 1), (1, 1), (-1, 0), (0, -1)):
        shifted = np.nan_to_num(_compute_precision_term(k + dk, j + dj), posinf=1e9)
        yield "index_off_by_one", _find_best_slots(_sum_suffixes(shifted + score))


def iter_incorrect_rankings(scores: Array, labels: Array) -> Iterator[tuple[MistakeIds, Array]]:
    """Yield the ids and the ranking of each mistake, and of their common combinations."""
    unsorted = [np.array(part) for part in reference.split_classes(labels)]
    positives, negatives = (part[np.argsort(-scores[part])] for part in unsorted)

    def find_correct_slots(positives: Array, negatives: Array) -> Array:
        return _find_best_slots(
            _sum_suffixes(np.add(*_compute_gain_terms(scores[positives], scores[negatives])[2:]))
        )

    # Negatives whose slots are out of order end up elsewhere, depending on how they are merged.
    for mistake_id, slots in _iter_incorrect_slots(scores[positives], scores[negatives]):
        if mistake_id:
            yield mistake_id, _insert_negatives(positives, negatives, slots)
            yield mistake_id, np.insert(positives, slots, negatives)
    for mistake_id, parts in (
        ("ascending_sort", (positives[::-1], negatives[::-1])),
        ("classes_not_sorted", (positives[::-1], negatives)),
        ("classes_not_sorted", (positives, negatives[::-1])),
        ("classes_not_sorted", (unsorted[0], negatives)),
        ("classes_not_sorted", (positives, unsorted[1])),
        ("classes_not_sorted", (unsorted[0], unsorted[1])),
    ):
        yield mistake_id, _insert_negatives(parts[0], parts[1], find_correct_slots(*parts))
        yield mistake_id, np.insert(parts[0], find_correct_slots(*parts), parts[1])
    correct = np.array(reference.lai(scores, labels))
    yield "ranks_returned", np.argsort(correct)
    yield "ascending_sort", correct[::-1]
    yield "loss_ignored", np.argsort(-scores)
    yield (
        "insertion_offset_missing",
        _insert_negatives(positives, negatives, find_correct_slots(positives, negatives), shift=0),
    )
