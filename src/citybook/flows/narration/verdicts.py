"""Each outcome of a test, in words."""

from citybook.common.verdicts import CoverageVerdict, GainVerdict

_SLIGHT = 0.03  # of the squared error
_GAINS = {
    "better": "So it beats that simple rule.",
    "worse": "So the simple rule did better.",
    "level": "So the two are level.",
    "too few": "That difference could be chance.",
}
_COVERAGES = {
    "about right": "about right",
    "too narrow": "too narrow",
    "too wide": "wider than they need be",
    "too few": "too few to judge",
}


def gain(verdict: GainVerdict) -> str:
    """A sentence that closes a comparison with a simple rule."""
    if verdict.outcome == "better" and verdict.gain < _SLIGHT:
        return "So it is ahead of that simple rule, but only just."
    return _GAINS[verdict.outcome]


def held(verdict: CoverageVerdict) -> str:
    """What some intervals are."""
    return _COVERAGES[verdict.outcome]
