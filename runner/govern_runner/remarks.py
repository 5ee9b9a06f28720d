"""Remarks that fit a run whichever client made it. This module needs none of the `sweep` extra."""

_LEAST_SHARE_OF_RATE = 0.9


def shortfall(achieved: float, stated: float) -> str | None:
    if achieved >= stated * _LEAST_SHARE_OF_RATE:
        return None
    return f"it fell short of its request rate: {achieved:.3g} a second, where {stated:g} is stated"
