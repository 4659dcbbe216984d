"""Random programs under random histories agree with the oracle after every commit.

LEMMALOG_PROGRAMS says how many to run, and LEMMALOG_FIRST_SEED where to start.
"""

import os

import pytest
from oracle.driver import RECURSION_STEPS, drive

import lemmalog

FIRST_SEED = int(os.environ.get("LEMMALOG_FIRST_SEED", "0"))
PROGRAMS = int(os.environ.get("LEMMALOG_PROGRAMS", "350"))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + PROGRAMS))
def test_history_agrees_with_the_oracle(seed):
    with lemmalog.open(bare=True, limits=lemmalog.Limits(recursion_steps=RECURSION_STEPS)) as mem:
        drive(mem, seed)
