"""How often each section of a report claims a finding on tables of pure noise.

python -m benchmarks.noise
"""

from collections import Counter

import crossgrain as cg
from benchmarks.harness import print_table
from benchmarks.tables import noise

SECTIONS = {
    "subgroups": ("subgroups", "findings"),
    "copies of the target": ("table", "set_aside"),
    "column groups": ("columns", "groups"),
    "uncorrelated pairs": ("columns", "uncorrelated_pairs"),
    "surprising cells": ("columns", "surprising_cells"),
    "row clusters": ("columns", "views"),
    "selected groups": ("model", "selected_groups"),
    "model failures": ("model", "failures"),
}


def false_claims(n_tables: int) -> Counter[str]:
    claims: Counter[str] = Counter()
    for seed in range(n_tables):
        summary = cg.analyze(noise(seed), "target", random_state=seed).to_dict()
        claims.update({name: bool(summary[part][key]) for name, (part, key) in SECTIONS.items()})
    return claims


if __name__ == "__main__":
    counts = false_claims(200)
    rows = [{"section": name, "tables with a claim": int(counts[name])} for name in SECTIONS]
    print_table("Claims on 200 tables of pure noise", rows)
