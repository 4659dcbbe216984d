"""Confidence as cost: -log(confidence) in fixed point.

Sums of integers are exact in any order, so the loss of a derivation always cancels its gain, whichever plan finds
each. Products of floats would not.
"""

from __future__ import annotations

import numbers
import reprlib
from typing import Any

import cython

from lemmalog.errors import DataError

if not cython.compiled:
    from math import exp, floor, log, log10, pow

    from .native import f64, i64, rint

_UNIT = cython.declare(f64, 2.0**50)
_LEAST = cython.declare(f64, 5e-324)


def to_cost(confidence: Any) -> i64:
    share: f64 = 0
    if type(confidence) is float:
        share = confidence
    elif isinstance(confidence, numbers.Real) and not isinstance(confidence, bool):
        share = max(float(confidence), _LEAST) if confidence <= 1 and not confidence <= 0 else 0
    if 0 < share <= 1:
        return cython.cast(i64, rint(-log(share) * _UNIT))
    raise DataError(f"{reprlib.repr(confidence)} is not a confidence", "pass a number above 0 and at most 1")


def to_confidence(cost: i64) -> f64:
    """Rounded to twelve digits, so that 0.8 comes back as 0.8."""
    if cost == 0:
        return 1.0
    confidence: f64 = exp(-cost / _UNIT)
    if confidence < 1e-290:
        return max(confidence, _LEAST)
    scale: f64 = 1e12 if confidence >= 0.1 else pow(10.0, 11 - floor(log10(confidence)))
    return rint(confidence * scale) / scale
