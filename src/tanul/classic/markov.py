"""A hidden Markov model for each class. hmmlearn fits them; prediction is written here."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tanul.checks import whole
from tanul.classic import covariance
from tanul.classic.rule import Examples, Rule, check_limit, softmax
from tanul.classic.threads import threads_for
from tanul.errors import missing_library
from tanul.messages import Message, counted
from tanul.preprocessing.samples import Samples
from tanul.storage.records import record
from tanul.typing import Floats, Indices

MOST_STATES, MOST_STEPS, MOST_CHANNELS, MOST_ROUNDS = 50, 1_000_000, 200, 30


@record("starts moves means whiteners priors", {"kind": "Chains"})
@dataclass(frozen=True, eq=False)
class Chains(Rule):
    """Each class moves among hidden states, and each state gives steps from its own Gaussian."""

    starts: Floats
    moves: Floats  # [class, from, to]
    means: Floats
    whiteners: Floats
    priors: Floats

    axes: ClassVar = {
        "starts": "ks", "moves": "kss", "means": "ksd", "whiteners": "ksdd", "priors": "k",
    }  # fmt: skip

    def __post_init__(self) -> None:
        covariance.check_whiteners(self.whiteners)
        if min(self.starts.min(), self.moves.min(), self.priors.min()) <= 0:
            raise ValueError("a probability is not positive")

    def log_likelihoods(self, samples: Samples) -> Floats:
        """log p(sequence | class), of shape (sequences, classes)."""
        return np.column_stack([self._forward(samples, k) for k in range(len(self.priors))])

    def _forward(self, samples: Samples, k: int) -> Floats:
        """α[i, s] is the log probability of sequence i so far, and of being in state s now."""
        seen = covariance.log_densities(samples.x, self.means[k], self.whiteners[k])
        alpha, mask = np.log(self.starts[k]) + seen[:, 0], samples.mask
        for t in range(1, seen.shape[1]):
            top = alpha.max(axis=1, keepdims=True)  # taken out, so that exp does not underflow
            moved = top + np.log(np.exp(alpha - top) @ self.moves[k])
            alpha = np.where(mask[:, t, None], moved + seen[:, t], alpha)
        return np.asarray(np.logaddexp.reduce(alpha, axis=1))

    def _answer(self, samples: Samples) -> Floats:
        return softmax(self.log_likelihoods(samples) + np.log(self.priors))

    def paths(self, samples: Samples) -> list[Indices]:
        """Each sequence's likeliest states, in the model of its likeliest class."""
        each = zip(samples.x, samples.mask, self.decide(self.answer(samples)), strict=True)
        return [self._viterbi(steps[mask], k) for steps, mask, k in each]

    def _viterbi(self, steps: Floats, k: int) -> Indices:
        """Like `_forward`, with the best way into each state instead of the sum of all."""
        seen = covariance.log_densities(steps, self.means[k], self.whiteners[k])
        best, moves, came_from = np.log(self.starts[k]) + seen[0], np.log(self.moves[k]), []
        for now in seen[1:]:
            ways = best[:, None] + moves
            came_from.append(ways.argmax(axis=0))
            best = ways.max(axis=0) + now
        path = [best.argmax()]
        for before in reversed(came_from):
            path.append(before[path[-1]])
        return np.array(path[::-1])

    def about(self) -> str:
        return f"a hidden Markov model of {counted(self.starts.shape[1], 'state')} for each class"


def fit_chains(data: Examples, states: int = 3) -> Chains:
    mask, channels = Samples(data.x, data.lengths).mask, data.x.shape[2]
    check_limit("states", whole("states", states), MOST_STATES)
    check_limit("steps in all", int(mask.sum()), MOST_STEPS)
    check_limit("channels", channels, MOST_CHANNELS)
    covariance.check_room(states * len(data.labels), channels)
    members = [data.y == k for k in range(len(data.labels))]
    groups = [data.x[own][mask[own]] for own in members]
    if (fewest := min(map(len, groups))) < states:
        states = fewest
        data.notes.append(
            Message(f"A class has only {counted(fewest, 'step')}, which limits the states.")
        )
    scale = np.sqrt(covariance.usual_variances(groups))
    try:  # before the threads are limited, which holds only for libraries that are imported
        from hmmlearn.hmm import GaussianHMM
    except ImportError:
        raise missing_library("A hidden Markov model", "hmmlearn") from None
    with threads_for(max(steps.size for steps in groups)):
        chains = [
            _fit_chain(GaussianHMM, steps, mask[own].sum(axis=1), states, scale, data.seed)
            for steps, own in zip(groups, members, strict=True)
        ]
    starts, moves, means, whiteners = map(np.array, zip(*chains, strict=True))
    return Chains(starts, moves, means, whiteners, np.bincount(data.y) / len(data.y))


def _fit_chain(
    kind: Any, steps: Floats, lengths: Indices, states: int, scale: Floats, seed: int
) -> tuple[Floats, ...]:
    """Baum–Welch, from clusters of the steps. It works near 0, where sums of squares are exact."""
    from sklearn.cluster import kmeans_plusplus

    centre, channels = steps.mean(axis=0), steps.shape[1]
    z, identity = (steps - centre) / scale, np.eye(channels)
    # The priors are a few imagined steps, so that nothing unseen becomes impossible. Each state
    # gets one for each channel, with the usual variance, and so cannot shrink to a point.
    chain = kind(
        states, "full", startprob_prior=1.1, transmat_prior=1.1, means_weight=1e-3,
        covars_prior=channels * identity, covars_weight=2 * channels,
        n_iter=MOST_ROUNDS, tol=1e-3 * len(steps), init_params="",
    )  # fmt: skip
    chain.startprob_ = np.full(states, 1 / states)
    chain.transmat_ = (np.eye(states) + 1 / states) / 2
    chain.means_ = kmeans_plusplus(z, states, random_state=seed % 2**32)[0]
    chain.covars_ = np.tile(identity, (states, 1, 1))
    # hmmlearn warns of few steps and of a falling likelihood, and with priors both are harmless.
    log = logging.getLogger("hmmlearn")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        chain.fit(z, lengths)
    finally:
        log.setLevel(level)
    whiteners = covariance.whitener(chain.covars_) / scale[:, None]
    return chain.startprob_, chain.transmat_, centre + scale * chain.means_, whiteners
