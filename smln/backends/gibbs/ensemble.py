"""Independent ladders that move by blocks, clusters and trades. A ladder of one rung is an untempered chain."""

from __future__ import annotations

import time
from concurrent.futures import Executor
from functools import partial

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs import blocks
from smln.backends.gibbs.block_draws import add_marginals, draw_block, scratch_for
from smln.backends.gibbs.chain import spread_states
from smln.backends.gibbs.clusters import agreement_rewards, move_clusters
from smln.backends.gibbs.covers import covers
from smln.backends.gibbs.diagnostics import Batch
from smln.backends.gibbs.ladder import heat_at, ladder_of, respaced, tally, trade
from smln.backends.gibbs.rung_draws import Odds, draw_on_rungs, odds_at
from smln.backends.gibbs.tables import Factors
from smln.graph.problem import Problem

_COVERS = 16
_UNTEMPERED_BUCKET = 128
_TEMPERED_BUCKET = 32
_FIRST_RUNGS = 16
_CLUSTER_PERIOD = 2  # sweeps
_STEP_NANOSECONDS = 50_000_000
_SHARED_NANOSECONDS = 200_000  # in shorter sweeps, threads mostly wait for each other to leave the interpreter
_CALL_NANOSECONDS = 5_000


class Ensemble:
    """Raises `TooLarge`. Components are left alone once they are switched off in `active`."""

    def __init__(self, problem: Problem, factors: Factors, seed: int, chains: int, tempered: bool) -> None:
        self._problem, self._factors = problem, factors
        random = np.random.default_rng([seed % 2**64, chains, tempered])
        self._randoms = random.spawn(chains)
        self._tempered = tempered
        limit = max(_TEMPERED_BUCKET if tempered else _UNTEMPERED_BUCKET, min(int(problem.sizes.max()) ** 2, 1024))
        self._covers = covers(problem, factors, random, _COVERS, limit)
        self._blocks = [block for cover in self._covers for block in cover]
        self._visits = np.array([sum(block.inside for block in cover) for cover in self._covers])
        self._rewards = agreement_rewards(factors)
        self.active = np.ones(problem.components.max() + 1, bool)
        betas = np.linspace(1, 0, _FIRST_RUNGS if tempered else 1) ** 2
        self._heat = heat_at(np.outer(betas, self.active))
        starts = (spread_states(problem, own, number)[:, None] for number, own in enumerate(self._randoms))
        self._ladders = [ladder_of(np.tile(start, len(betas)), len(self.active)) for start in starts]
        self.age = 0

    @property
    def arrivals(self) -> Ints:
        """For each component, the fewest worlds that have come down any one ladder from the hottest rung."""
        return np.asarray(np.min([ladder.arrivals for ladder in self._ladders], axis=0))

    @property
    def allowed(self) -> Bools:
        """For each chain and active component, whether the coldest world keeps the hard rules."""
        return np.array([tally(self._factors, ladder.worlds, self.active)[1][:, 0] == 0 for ladder in self._ladders])

    @property
    def nanoseconds(self) -> int:
        """Roughly, for one sweep of every ladder. It is worked out from counts, so it is the same on every machine."""
        draws, rungs = sum(map(blocks.nanoseconds, self._blocks)) / _COVERS, len(self._heat.betas)
        if self._tempered:
            draws = draws * (0.6 + 0.25 * rungs) + 2 * rungs * len(self._factors.link_variables)
        else:
            draws *= 1.6
        clusters = 15 * (np.diff(self._factors.link_starts) ** 2).sum() * self._rewards.any() / _CLUSTER_PERIOD
        share = max(self.active[self._problem.components].mean(), 0.05)
        calls = 3 * len(self._blocks) / _COVERS + 2
        return int(((draws + clusters) * share + calls * _CALL_NANOSECONDS) * len(self._ladders))

    def sample(self, sweeps: int, pool: Executor, deadline: float) -> Batch:
        """Fewer sweeps if time runs out, but at least one."""
        sums, done = np.zeros((len(self._ladders), len(self._problem.unary))), 0
        odds = odds_at(self._factors, *self._heat) if self._tempered else None
        mapped = pool.map if self.nanoseconds > _SHARED_NANOSECONDS * len(sums) else map
        while done < sweeps and not (done and time.monotonic() >= deadline):
            step = min(sweeps - done, max(1, _STEP_NANOSECONDS * len(sums) // self.nanoseconds))
            sums += list(mapped(partial(self._advance, odds, step), range(len(sums))))
            done, self.age = done + step, self.age + step
        return Batch(sums.astype(np.float32), done)

    def harden(self, sweeps: int, pool: Executor, deadline: float) -> None:
        """Bring untempered chains to allowed worlds, by a penalty that rises from nearly nothing."""
        final = self._heat
        for penalty in np.geomspace(0.2, 200, sweeps):
            self._heat = final._replace(penalties=np.full_like(final.penalties, penalty))
            if time.monotonic() < deadline:
                self.sample(1, pool, deadline)
        self._heat = final

    def retune(self, sweeps: int) -> None:
        """Respace the rungs by the trades of the last `sweeps` sweeps, which are all those since the last call."""
        rates = np.mean([ladder.refusals for ladder in self._ladders], axis=0) / sweeps
        betas = respaced(self._heat.betas, rates)
        nearest = np.linspace(0, len(rates), len(betas)).round().astype(int)
        self._heat = heat_at(betas)
        self._ladders = [ladder_of(ladder.worlds[:, nearest], len(self.active)) for ladder in self._ladders]

    def _advance(self, odds: Odds | None, sweeps: int, chain: int) -> Floats:
        factors, active, ladder, heat = self._factors, self.active, self._ladders[chain], self._heat
        worlds, coldest = ladder.worlds, scratch_for(self._blocks)
        scratch, totals = np.empty((*coldest.shape, worlds.shape[1])), np.zeros((_COVERS, len(factors.unary)))
        random, clustered = self._randoms[chain], self._rewards.any()
        keys = iter(random.integers(2**63, size=sweeps * (2 + max(map(len, self._covers)))).tolist())
        for age in range(self.age, self.age + sweeps):
            # Trades alternate with every sweep, so the covers are shifted to meet both kinds.
            turn = (age + age // _COVERS) % _COVERS
            for block in self._covers[turn]:
                if odds is None:
                    draw_block(factors, block, heat.penalties[0], active, worlds.ravel(), coldest, next(keys))
                else:
                    draw_on_rungs(factors, block, odds, active, worlds, scratch, coldest, next(keys))
                add_marginals(factors, block, active, coldest, totals[turn])
            if clustered and age % _CLUSTER_PERIOD == 0:
                world = worlds[:, 0].copy()
                move_clusters(factors, self._rewards, active, world, next(keys))
                worlds[:, 0] = world
            if odds is not None:
                trade(factors, heat, active, ladder, age % 2, next(keys))
        return np.asarray((totals / self._visits[:, self._problem.variable_of_slot]).sum(axis=0))
