"""The sampler draws from the posterior that the docs state, and these tests can tell."""

import pytest

from tests.crosscat.exactness import CASES, TABLES, enumeration_check, geweke_check
from tests.crosscat.rig import Rig

LEVEL = 1e-3


@pytest.mark.parametrize(("table", "move"), CASES)
def test_each_move_keeps_the_enumerated_posterior(table, move):
    p_value, share_moved = enumeration_check(table, move, 6000)
    assert p_value > LEVEL
    assert share_moved > 0.02


@pytest.mark.parametrize("table", TABLES)
def test_sweeps_reach_the_posterior_from_one_start(table):
    assert enumeration_check(table, "sweep", 2000, n_steps=20, start=())[0] > LEVEL


def test_enumeration_exposes_effort_that_depends_on_the_state():
    assert enumeration_check("3 x 6 tied and missing", "biased_sweep", 6000)[0] < LEVEL


def test_enumeration_exposes_a_wrong_weight_for_new_clusters():
    rig = Rig(TABLES["2 x 8 binary"])
    rig.favour_clusters(0.1)
    assert enumeration_check("2 x 8 binary", "row_gibbs", 6000, rig=rig)[0] < LEVEL


def test_geweke():
    assert geweke_check(1200) > LEVEL


def test_geweke_exposes_a_wrong_weight_for_new_clusters():
    assert geweke_check(400, log_bias=0.2) < LEVEL
