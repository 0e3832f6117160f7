"""Column names as unique text."""

from collections.abc import Sequence


def unique_names(names: Sequence[object]) -> list[str]:
    """Spell each name as text, and number the repeats as pandas does: a, a.1, a.2."""
    spelt = [name if type(name) is str else str(name) for name in names]
    taken = set(spelt)
    if len(taken) == len(spelt):
        return spelt
    repeats: dict[str, int] = {}
    unique = []
    for name in spelt:
        candidate = name
        if name in repeats:
            while candidate in taken:
                repeats[name] += 1
                candidate = f"{name}.{repeats[name]}"
            taken.add(candidate)
        else:
            repeats[name] = 0
        unique.append(candidate)
    return unique
