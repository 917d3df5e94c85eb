"""The hierarchy carried forward in time, a week at a step. Arrays are by day, hour and zone.

    forecast = level[c] × week[h] × Π ratio[j] ^ power[j]
    ratio = (k + counts observed) / (k + counts expected)

Each ratio is the posterior mean of a Gamma(k, k) effect, from sums in which older weeks are
discounted. The powers are a Poisson regression on the forecasts' own earlier errors.
"""

from dataclasses import dataclass

import numpy as np

from citybook.common.arrays import Floats
from citybook.taxi.discounting import Sums, by_zone, over_zones, shrunk_ratio, with_neighbours
from citybook.taxi.disruptions import Openings, not_yet_open, without_oddities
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
_GREATEST_POWER = np.repeat([2.0, 1.2, 1.0], 4)
_SHAPING, _LEVELLING, _CALENDAR = slice(0, 4), slice(4, 8), slice(8, None)

# The share of its weight that a week keeps for each later week.
_PROFILE_MEMORY, _LEVEL_MEMORY, _RECENT_MEMORY, _POWER_MEMORY = 0.96, 0.88, 0.5, 0.95
_LATEST_DAYS = (0.5 ** np.arange(6, -1, -1)).astype(np.float32)[:, None, None]
_FADING_DAYS = 4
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


class Forecaster:
    """Call `predict` for a week and `update` with what came. Weeks start on `weekday`."""

    def __init__(self, zones: int, weekday: int, seed: int) -> None:
        shape, weekdays = (7, 24, zones), (weekday + np.arange(7)) % 7
        self.profile, self.recent = Sums(shape, _PROFILE_MEMORY), Sums(shape, _RECENT_MEMORY)
        self.level, self.latest = Sums(shape, _LEVEL_MEMORY), Sums(shape, 0)
        self.powers, self.openings = _PRIOR, Openings(zones)
        self._position = np.argsort(weekdays)
        self._alike = ((weekdays >= 5)[:, None] == (weekdays >= 5)).astype(np.float32)
        self._occasions: dict[str, Floats] = {}
        self._information, self._evidence = np.zeros((len(POWERS),) * 2), np.zeros(len(POWERS))
        self._teachers = np.sort(np.random.default_rng(seed).permutation(zones)[:_MOST_TEACHERS])
        self._cleaning_losses: list[float] = []
        self._shape = np.ones(shape, np.float32)
        self._record_day = np.zeros(zones)

    def predict(self, days: SpecialDays, weeks_ahead: int = 0) -> Outlook:
        """The mean count of each hour and zone, as if every zone were open."""
        week, pattern, self._shape = self._pooled_profile()
        level = self._level()
        *recent, city_now, zone_now = map(np.log, self._departures(self._shape * level))
        lead = 7 * weeks_ahead + np.arange(7, dtype=np.float32)[:, None, None]
        ratios = [np.log(pattern), np.log(self._shape / (week * pattern)), *recent]
        ratios += [ratio * np.exp(-lead / _FADING_DAYS) for ratio in (city_now, zone_now)]

        # The first four ratios move counts between a zone's hours, and leave its total alone.
        shape, watched = week * self._product(ratios, _SHAPING), self.level.exposure + 1e-6
        shape *= by_zone(watched * self._shape) / by_zone(watched * shape)

        like = np.log(shrunk_ratio(shape[self._position[days.like], np.arange(24)], shape, 0.02))
        bridge, beside, off = (
            flags.astype(np.float32)[:, None, None]
            for flags in (days.kind == BRIDGE, days.kind == BESIDE, days.off)
        )
        ratios += [like * (1 - bridge), like * bridge, -off, -beside]
        remembered = np.stack([*map(self._remembered, days.kind, days.name, strict=True)])
        calendar = self._product(ratios, _CALENDAR) * remembered

        # Setting odd days and hours aside must not make the forecast low, or high, as a rule.
        level = level * float(np.median(self._cleaning_losses[-13:] or [1]))
        mean = level * self._product(ratios, _LEVELLING) * shape * calendar
        # However the ratios combine, no day is put at more than twice its zone's highest.
        daily = (mean * self.profile.exposure.any(axis=0)).sum(axis=1, keepdims=True) + 1e-9
        mean *= np.minimum(1, (2 * self._record_day + 5) / daily)
        return Outlook(mean, ratios, calendar, remembered)

    def update(
        self, counts: Floats, exposure: Floats, days: SpecialDays, outlook: Outlook | None
    ) -> None:
        """Learn from a week, and from the errors of its `outlook` if there was one."""
        daily, observed = counts.sum(axis=1, keepdims=True), exposure.sum(axis=1, keepdims=True) > 0
        weight = np.select([days.off, days.kind == BESIDE], [0.15, 0.5], 1).astype(np.float32)
        weight, ordinary = weight[:, None, None], (days.kind == "")[:, None, None]
        if outlook is None:
            exposure = exposure * ~not_yet_open(daily)
        else:
            due = (outlook.mean * exposure).sum(axis=1, keepdims=True)
            shut, opened, new_habit = self.openings.follow(
                daily, due, ordinary, self._level() < 0.01
            )
            exposure, changed = exposure * ~shut, opened | new_habit
            self.profile.forget(new_habit)
            self.level.forget(changed)
            self.recent.forget(changed)
            expected = outlook.mean * exposure
            self._learn_powers(counts, expected * ~changed, outlook.ratios)
            self._remember(counts * ~changed, expected / outlook.remembered * ~changed, days)
            cleaned, usual = without_oddities(counts, expected, changed)
            if (kept := (usual * cleaned).sum()) > 0:
                before, after = counts.sum() / expected.sum(), kept / (usual * expected).sum()
                self._cleaning_losses.append(np.clip(before / after, 0.8, 1.25))
            counts, exposure, weight = cleaned, exposure * outlook.calendar, weight * usual
        self.openings.note(daily, observed, ordinary)
        self._record_day = np.maximum(self._record_day, daily.max(axis=(0, 1)))
        counts, exposure = weight * counts, weight * exposure
        self.latest.add(counts * _LATEST_DAYS, exposure * _LATEST_DAYS)
        self.recent.add(counts, exposure)
        self.level.add(counts, exposure)
        # Against each week's own level, growth and season leave the profile alone.
        level_now = (by_zone(counts) + 5) / (by_zone(exposure * self._shape) + 5 / self._level())
        self.profile.add(counts, exposure * level_now)

    def _product(self, logs: list[Floats], part: slice) -> Floats:
        pairs = zip(self.powers[part].tolist(), logs[part], strict=True)
        return np.asarray(np.exp(sum(power * log for power, log in pairs)))

    def _level(self) -> Floats:
        seen, exposure = by_zone(self.level.counts), by_zone(self.level.exposure * self._shape)
        return (seen + 0.05) / (exposure + 0.05)

    def _pooled_profile(self) -> tuple[Floats, Floats, Floats]:
        """The whole city's week, each zone's daily pattern, and each zone's week."""
        counts, exposure = self.profile.counts, self.profile.exposure
        seen, watched = over_zones(counts), over_zones(exposure)
        week = shrunk_ratio(seen.sum(axis=0), watched.sum(axis=0), 0.5)
        week = week * shrunk_ratio(self._grouped(seen), week * self._grouped(watched), 2)
        week = week * shrunk_ratio(seen, week * watched, 5)
        pattern = shrunk_ratio(self._grouped(counts), self._grouped(week * exposure), 3)
        return week, pattern, week * pattern * shrunk_ratio(counts, week * pattern * exposure, 5)

    def _departures(self, usual: Floats) -> list[Floats]:
        """How recent counts differ from `usual` rates. Each ratio explains what the last left."""
        counts, expected = self.recent.counts, self.recent.exposure * usual
        city = shrunk_ratio(counts.sum(), expected.sum(), 10)
        zone = shrunk_ratio(by_zone(counts), city * by_zone(expected), 10)
        counts, expected = self._grouped(counts), self._grouped(expected) * (city * zone)
        hour = shrunk_ratio(over_zones(counts), over_zones(expected), 10)
        zone_hour = shrunk_ratio(with_neighbours(counts), with_neighbours(expected * hour), 30)
        latest, expected = by_zone(self.latest.counts), by_zone(self.latest.exposure * usual)
        expected = expected * city * zone
        city_now = shrunk_ratio(latest.sum(), expected.sum(), 10)
        return [
            hour,
            zone_hour,
            city,
            zone,
            city_now,
            shrunk_ratio(latest, expected * city_now, 10),
        ]

    def _grouped(self, values: Floats) -> Floats:
        """Sums over the weekdays, or over the weekend."""
        return np.tensordot(self._alike, values, 1)

    def _learn_powers(self, counts: Floats, expected: Floats, ratios: list[Floats]) -> None:
        """One Newton step of a ridge Poisson regression, in which large errors weigh less."""
        zones = self._teachers
        design = np.stack([np.broadcast_to(ratio, counts.shape)[..., zones] for ratio in ratios])
        mean = expected[..., zones] + 1e-9
        design[_SHAPING] -= np.einsum("jdhz,dhz->jz", design[_SHAPING], mean / by_zone(mean))[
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
        ).clip(0, _GREATEST_POWER)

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
                for pool in (over_zones, with_neighbours):
                    change = np.log(shrunk_ratio(pool(counts), pool(expected * effect), 30))
                    # A small change on few occasions is more likely to have been the weather.
                    effect = effect * np.exp(change**3 / (change**2 + chance**2 / times))
        return effect.clip(0.02, 20)
