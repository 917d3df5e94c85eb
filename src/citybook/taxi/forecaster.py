"""The hierarchy carried forward in time, a week at a step. Arrays are by day, hour and zone.

    forecast = level[c] × week[h] × Π ratio[j] ^ power[j]
    ratio = (k + counts observed) / (k + counts expected)

Each ratio is the posterior mean of a Gamma(k, k) effect, from sums in which older weeks are
discounted. The powers are a Poisson regression on the forecasts' own earlier errors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from citybook.common.arrays import Floats
from citybook.taxi.special_days import BESIDE, BRIDGE, SpecialDays

# Each ratio's power before any week is seen, and how firmly it is held there. A ratio that all
# zones share is observed only once a week, so it is held more firmly.
POWERS = {
    "zone's daily pattern": (1.0, 0.01),
    "zone's hour of the week": (0.9, 0.01),
    "recent weeks, this hour": (0.6, 0.01),
    "recent weeks, this zone and hour": (0.75, 0.01),
    "recent weeks, all zones": (0.8, 0.1),
    "recent weeks, this zone": (0.8, 0.01),
    "latest days, all zones": (0.6, 0.1),
    "latest days, this zone": (0.6, 0.01),
    "day off, like a weekend": (0.65, 0.5),
    "bridge day, like a weekend": (0.45, 0.5),
    "day off, lower": (0.15, 2.0),
    "day beside a holiday, lower": (0.06, 2.0),
}
_PRIOR, _FIRMNESS = np.array(list(POWERS.values())).T
_SHAPING, _LEVELLING, _CALENDAR = slice(0, 4), slice(4, 8), slice(8, None)

# The share of its weight that a week keeps for each later week.
_PROFILE_MEMORY, _LEVEL_MEMORY, _RECENT_MEMORY, _POWER_MEMORY = 0.96, 0.88, 0.5, 0.95
_LATEST_DAYS = (0.5 ** np.arange(6, -1, -1)).astype(np.float32)[:, None, None]
_FADING_DAYS = 4
_ODD = 0.2  # a day this far from the rest of its week, in logarithms, counts for half
_SILENT_DAYS, _SILENT_COUNT, _UNOBSERVED_WEEKS = 3, 20, 4
_MOST_TEACHERS = 200


@dataclass(frozen=True)
class Outlook:
    """A week's `mean`, the logarithm of each of its `ratios`, and two parts of that mean.

    `calendar` is what special days multiply it by, and `remembered` the part of this that earlier
    special days taught.
    """

    mean: Floats
    ratios: list[Floats]
    calendar: Floats
    remembered: Floats


class Sums:
    """Discounted counts (S) and exposure (N)."""

    def __init__(self, shape: tuple[int, ...], memory: float) -> None:
        self.counts, self.exposure = np.zeros((2, *shape), np.float32)
        self.memory = memory

    def add(self, counts: Floats, exposure: Floats) -> None:
        """Discount what came before, and add a week."""
        self.counts = self.memory * self.counts + counts
        self.exposure = self.memory * self.exposure + exposure

    def forget(self, zones: NDArray[np.bool_]) -> None:
        """Start these zones all but afresh."""
        self.counts[..., zones] *= 0.02
        self.exposure[..., zones] *= 0.02


class Forecaster:
    """Call `predict` for a week and `update` with what came. Weeks start on `weekday`."""

    def __init__(self, zones: int, weekday: int, seed: int) -> None:
        shape, weekdays = (7, 24, zones), (weekday + np.arange(7)) % 7
        self.profile, self.recent = Sums(shape, _PROFILE_MEMORY), Sums(shape, _RECENT_MEMORY)
        self.level, self.latest = Sums(shape, _LEVEL_MEMORY), Sums(shape, 0)
        self.powers, self.silent = _PRIOR, np.zeros(zones, bool)
        self._unobserved = np.full(zones, _UNOBSERVED_WEEKS)
        self._position = np.argsort(weekdays)
        self._alike = ((weekdays >= 5)[:, None] == (weekdays >= 5)).astype(np.float32)
        self._occasions: dict[str, Floats] = {}
        self._information, self._evidence = np.zeros((len(POWERS),) * 2), np.zeros(len(POWERS))
        self._teachers = np.sort(np.random.default_rng(seed).permutation(zones)[:_MOST_TEACHERS])
        self._cleaning_losses: list[float] = []
        self._shape = np.ones(shape, np.float32)

    @property
    def closed(self) -> NDArray[np.bool_]:
        """The zones that have fallen silent, or have not been observed for four weeks."""
        return self.silent | (self._unobserved >= _UNOBSERVED_WEEKS)

    def predict(self, days: SpecialDays, weeks_ahead: int = 0) -> Outlook:
        """The mean count of each hour and zone, as if every zone were open."""
        week, pattern, self._shape = self._pooled_profile()
        level = self._level()
        *recent, city_now, zone_now = map(np.log, self._departures(self._shape * level))
        fade = np.exp(-(7 * weeks_ahead + np.arange(7, dtype=np.float32)) / _FADING_DAYS)[
            :, None, None
        ]
        ratios = [np.log(pattern), np.log(self._shape / (week * pattern)), *recent]
        ratios += [fade * city_now, fade * zone_now]

        like = np.log(self._shape[self._position[days.like], np.arange(24)] / self._shape)
        bridge, beside, off = (
            flags.astype(np.float32)[:, None, None]
            for flags in (days.kind == BRIDGE, days.kind == BESIDE, days.off)
        )
        ratios += [like * (1 - bridge), like * bridge, -off, -beside]
        terms = [float(power) * ratio for power, ratio in zip(self.powers, ratios, strict=True)]
        remembered = np.stack(
            [self._remembered(*day) for day in zip(days.kind, days.name, strict=True)]
        )
        calendar = np.exp(sum(terms[_CALENDAR])) * remembered
        # Setting odd days and hours aside must not make the forecast low, or high, as a rule.
        restored = float(np.median(self._cleaning_losses[-13:] or [1]))
        # The first four ratios move counts between a zone's hours, and leave its total alone.
        shape, watched = week * np.exp(sum(terms[_SHAPING])), self.level.exposure + 1e-6
        level = restored * level * _by_zone(watched * self._shape) / _by_zone(watched * shape)
        mean = level * np.exp(sum(terms[_LEVELLING])) * shape * calendar
        return Outlook(mean, ratios, calendar, remembered)

    def update(
        self, counts: Floats, exposure: Floats, days: SpecialDays, outlook: Outlook | None
    ) -> None:
        """Learn from a week, and from the errors of its `outlook` if there was one."""
        self._unobserved = np.where(exposure.any(axis=(0, 1)), 0, self._unobserved + 1)
        trust = np.select([days.off, days.kind == BESIDE], [0.15, 0.5], 1).astype(np.float32)
        weight = trust[:, None, None]
        if outlook is not None:
            exposure, changed = self._follow_openings(counts, exposure, outlook.mean)
            expected = outlook.mean * exposure
            self._learn_powers(counts, expected * ~changed, outlook.ratios)
            self._remember(counts * ~changed, expected / outlook.remembered * ~changed, days)
            cleaned, usual = _without_oddities(counts, expected, changed)
            if (kept := (usual * cleaned).sum()) > 0:
                before, after = counts.sum() / expected.sum(), kept / (usual * expected).sum()
                self._cleaning_losses.append(np.clip(before / after, 0.8, 1.25))
            counts, exposure, weight = cleaned, exposure * outlook.calendar, weight * usual
        counts, exposure = weight * counts, weight * exposure
        self.latest.add(counts * _LATEST_DAYS, exposure * _LATEST_DAYS)
        self.recent.add(counts, exposure)
        self.level.add(counts, exposure)
        # Against each week's own level, growth and season leave the profile alone.
        level_now = (_by_zone(counts) + 5) / (_by_zone(exposure * self._shape) + 5 / self._level())
        self.profile.add(counts, exposure * level_now)

    def _level(self) -> Floats:
        seen, exposure = _by_zone(self.level.counts), _by_zone(self.level.exposure * self._shape)
        return (seen + 0.05) / (exposure + 0.05)

    def _pooled_profile(self) -> tuple[Floats, Floats, Floats]:
        """The whole city's week, each zone's daily pattern, and each zone's week."""
        counts, exposure = self.profile.counts, self.profile.exposure
        seen, watched = _over_zones(counts), _over_zones(exposure)
        week = _ratio(seen.sum(axis=0), watched.sum(axis=0), 0.5)
        week = week * _ratio(self._grouped(seen), week * self._grouped(watched), 2)
        week = week * _ratio(seen, week * watched, 5)
        pattern = _ratio(self._grouped(counts), self._grouped(week * exposure), 3)
        return week, pattern, week * pattern * _ratio(counts, week * pattern * exposure, 5)

    def _departures(self, usual: Floats) -> list[Floats]:
        """How recent counts differ from `usual` rates. Each ratio explains what the last left."""
        counts, expected = self.recent.counts, self.recent.exposure * usual
        city = _ratio(counts.sum(), expected.sum(), 10)
        zone = _ratio(_by_zone(counts), city * _by_zone(expected), 10)
        counts, expected = self._grouped(counts), self._grouped(expected) * (city * zone)
        hour = _ratio(_over_zones(counts), _over_zones(expected), 10)
        zone_hour = _ratio(_with_neighbours(counts), _with_neighbours(expected * hour), 30)
        latest, expected = _by_zone(self.latest.counts), _by_zone(self.latest.exposure * usual)
        expected = expected * city * zone
        city_now = _ratio(latest.sum(), expected.sum(), 10)
        return [hour, zone_hour, city, zone, city_now, _ratio(latest, expected * city_now, 10)]

    def _grouped(self, values: Floats) -> Floats:
        """Sums over the weekdays, or over the weekend."""
        return np.tensordot(self._alike, values, 1)

    def _learn_powers(self, counts: Floats, expected: Floats, ratios: list[Floats]) -> None:
        """One Newton step of a ridge Poisson regression, in which large errors weigh less."""
        zones = self._teachers
        design = np.stack([np.broadcast_to(ratio, counts.shape)[..., zones] for ratio in ratios])
        mean = expected[..., zones] + 1e-9
        design[_SHAPING] -= np.einsum("jdhz,dhz->jz", design[_SHAPING], mean / _by_zone(mean))[
            :, None, None
        ]
        design, mean = design.reshape(len(ratios), -1), mean.ravel()
        error = counts[..., zones].ravel() - mean
        weight = mean / np.maximum(1, np.abs(error) / (0.08 * mean + 2 * np.sqrt(mean) + 2))
        weighted = design * (weight / (mean.sum() + 3000))
        information = weighted @ design.T
        self._information = _POWER_MEMORY * self._information + information
        self._evidence = _POWER_MEMORY * self._evidence + information @ self.powers
        self._evidence += weighted @ (error / mean)
        self.powers = np.linalg.solve(
            self._information + np.diag(_FIRMNESS), self._evidence + _FIRMNESS * _PRIOR
        )

    def _remember(self, counts: Floats, expected: Floats, days: SpecialDays) -> None:
        for day, labels in enumerate(zip(days.kind, days.name, strict=True)):
            seen = np.stack([counts[day], expected[day], np.ones_like(counts[day])])
            for label in filter(None, labels):
                self._occasions[label] = self._occasions.get(label, 0) + seen

    def _remembered(self, kind: str, name: str) -> Floats:
        """How earlier days of this kind, and then of this name, differed from their forecasts."""
        effect = np.ones_like(self._shape[0])
        for label, chance in ((kind, 0.3), (name, 0.4)):
            if label in self._occasions:
                counts, expected, times = self._occasions[label]
                for pool in (_over_zones, _with_neighbours):
                    change = np.log(_ratio(pool(counts), pool(expected * effect), 30))
                    # A small change on few occasions is more likely to have been the weather.
                    effect = effect * np.exp(change**3 / (change**2 + chance**2 / times))
        return effect

    def _follow_openings(
        self, counts: Floats, exposure: Floats, mean: Floats
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """The exposure less the days on which a zone was shut, and the zones that have opened."""
        daily, expected = counts.sum(axis=1), (mean * exposure).sum(axis=1)
        quiet_since = np.logical_and.accumulate(daily[::-1] == 0)[::-1]
        quiet_until = np.logical_and.accumulate(daily == 0)
        opened = daily.sum(axis=0) > 3 * expected.sum(axis=0) + 10
        # One huge day is an event. A zone has opened, or grown, if it stays busy.
        opened &= (daily[-3:] > 2 * expected[-3:]).all(axis=0) | (self._level() < 0.01)
        opened |= ~self.level.exposure.any(axis=(0, 1))
        shut = (daily == 0) & (expected > _SILENT_COUNT) | quiet_until & (self.silent | opened)
        missed = quiet_since * expected
        self.silent = self.silent & quiet_since[0] | (
            (np.count_nonzero(missed, axis=0) >= _SILENT_DAYS)
            & (missed.sum(axis=0) > _SILENT_COUNT)
        )
        for sums in (self.level, self.recent):
            sums.forget(opened)
        return exposure * ~(shut | quiet_since & self.silent)[:, None], opened


def _without_oddities(
    counts: Floats, expected: Floats, exempt: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """The counts with their spikes cut, and a weight that is low for a day unlike its week."""

    def oddness(seen: Floats, due: Floats, tolerance: float) -> tuple[Floats, Floats]:
        ratio = _ratio(seen, due, 5)
        typical = np.median(ratio, axis=0)
        return np.log(ratio / typical) ** 2 / (tolerance**2 + 6 / (due + 1)), typical

    seen, due = counts.sum(axis=1, keepdims=True), expected.sum(axis=1, keepdims=True)
    in_zone, typical = oddness(seen, due, 1.4 * _ODD)
    in_city, _ = oddness(_over_zones(seen * ~exempt), _over_zones(due * ~exempt), _ODD)
    usual = expected * np.maximum(typical, 1)
    cleaned = np.minimum(counts, 1.6 * usual + 4 * np.sqrt(usual) + 3)
    return np.where(exempt, counts, cleaned), 1 / (1 + np.maximum(in_zone, in_city) * ~exempt)


def _ratio(observed: Floats, expected: Floats, concentration: float) -> Floats:
    return (concentration + observed) / (concentration + expected)


def _by_zone(values: Floats) -> Floats:
    return values.reshape(-1, values.shape[-1]).sum(axis=0)


def _over_zones(values: Floats) -> Floats:
    return values.sum(axis=-1, keepdims=True)


def _with_neighbours(values: Floats) -> Floats:
    """Each hour, with half of the hour before and half of the hour after."""
    total = values.copy()
    total[..., 1:, :] += 0.5 * values[..., :-1, :]
    total[..., :-1, :] += 0.5 * values[..., 1:, :]
    return total
