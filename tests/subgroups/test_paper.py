import numpy as np
import pytest

from benchmarks.subgroups import paper


def test_the_papers_tables_reproduce_for_its_own_measures():
    results = paper.simulate(0.2, 6000, np.random.default_rng(0))
    assert results["psr_log"][:2] == pytest.approx([0.638, 0.507], abs=0.02)
    assert results["psr_brier"][:2] == pytest.approx([0.636, 0.507], abs=0.02)
    assert results["psr_log"][0] > results["wracc"][0] + 0.04
