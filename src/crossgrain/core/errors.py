"""The one error that bad input raises, and checks that word it the same way everywhere."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data or an option cannot be used. The message is one line that names the cause."""


def unknown_name(what: str, name: object, known: Iterable[object]) -> InputError:
    """Build the error for a name that is not among `known`, suggesting the nearest one."""
    spellings = {str(option).casefold(): option for option in known}
    wanted = str(name).casefold()
    nearest = get_close_matches(wanted, spellings, n=1) or [s for s in spellings if wanted in s]
    if nearest:
        return InputError(f"There is no {what} {name!r}. Did you mean {spellings[nearest[0]]!r}?")
    listed = ", ".join(map(repr, list(spellings.values())[:8]))
    more = f" and {len(spellings) - 8} more" if len(spellings) > 8 else ""
    return InputError(f"There is no {what} {name!r}. Choose from {listed}{more}.")


def check_choice(parameter: str, value: object, choices: Collection[str]) -> None:
    """Refuse a parameter whose value is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{parameter} must be one of {listed}, not {value!r}.")
