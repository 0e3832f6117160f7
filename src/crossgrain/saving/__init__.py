"""Save and load estimators as arrays plus JSON. Loading a file never runs code from it."""

from crossgrain.saving.archive import FORMAT_VERSION, load, save

__all__ = ["FORMAT_VERSION", "load", "save"]
