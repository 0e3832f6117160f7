import pytest

import crossgrain as cg
from benchmarks.tables import customers
from tests.hostile import hostile_table


@pytest.fixture(scope="session")
def table():
    return customers(1500)


@pytest.fixture(scope="session")
def report(table):
    return cg.analyze(table, "churned")


@pytest.fixture(scope="session")
def hostile_report():
    return cg.analyze(hostile_table(), "<b>target</b>", title="</title><script>alert(1)</script>")
