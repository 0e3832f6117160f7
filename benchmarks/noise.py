"""How often each section of a report claims a finding on tables of pure noise.

python -m benchmarks.noise
"""

from collections import Counter

import crossgrain as cg
from benchmarks.harness import print_table
from benchmarks.tables import noise

SECTIONS = {
    "subgroups": lambda summary: summary["subgroups"]["findings"],
    "drivers or a model": lambda summary: summary["model"]["bars"],
    "copies and leaks": lambda summary: any(
        problem["title"] in ("Copy of the target", "Likely leak")
        for problem in summary["table"]["problems"]
    ),
    "related columns": lambda summary: any(
        near["closest"] or near["direct"] for near in summary["columns"]["neighbours"].values()
    ),
    "wrong cells": lambda summary: summary["columns"]["surprising_cells"],
    "formulas": lambda summary: summary["columns"]["formulas"],
    "explained blanks": lambda summary: summary["columns"]["blanks"],
}


def false_claims(n_tables: int) -> Counter[str]:
    claims: Counter[str] = Counter()
    for seed in range(n_tables):
        summary = cg.analyze(noise(seed), "target", random_state=seed, n_jobs=1).to_dict()
        claimed = {name: int(bool(claim(summary))) for name, claim in SECTIONS.items()}
        claims.update(claimed | {"the whole page": max(claimed.values())})
    return claims


if __name__ == "__main__":
    rows = [{"section": name, "tables with a claim": n} for name, n in false_claims(200).items()]
    print_table("Claims on 200 tables of pure noise", rows)
