"""The model file: a zip archive of `model.json` and one `.npy` file for each numeric array."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from crossgrain import __version__
from crossgrain.core.atomic import atomic_write
from crossgrain.core.errors import InputError
from crossgrain.core.records import MisfitError
from crossgrain.saving import format1, objects
from crossgrain.saving.values import Decoder, Encoder

FORMAT_VERSION = 2
MAX_BYTES = 16 * 2**30

_DESCRIPTION = "model.json"


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator of this package.

    Parameters
    ----------
    model
        The estimator. A scikit-learn pipeline around it is not ours to save: use pickle.
    path
        The file to write, by custom named *.crossgrain. It is replaced only by a whole file.
    """
    if not objects.is_estimator(type(model)):
        raise InputError(f"save takes a crossgrain estimator first, not a {type(model).__name__}.")
    if not objects.is_fitted(model):
        raise InputError(f"This {type(model).__name__} is not fitted: call fit before save.")
    encoder = Encoder()
    description = {
        "format": "crossgrain",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encoder.encode(model, type(model).__name__),
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps(description, allow_nan=False, separators=(",", ":"))
        archive.writestr(_member(_DESCRIPTION), text)
        for index, array in enumerate(encoder.arrays):
            with archive.open(_member(f"{index}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the estimator that `save` wrote to `path`, with this or any earlier release."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"The model is past the limit of {MAX_BYTES >> 30} GiB.")
                description = json.loads(archive.read(_DESCRIPTION))
                _check_version(description)
                catalogue = format1 if description["format_version"] == 1 else objects
                model = Decoder(archive, catalogue).decode(description["model"])
                if not objects.is_estimator(type(model)):
                    raise MisfitError("model")
                return model
        except InputError:
            raise
        except MisfitError as error:
            raise InputError(
                f"{os.fspath(path)!r} is damaged: its {error} does not fit the rest of the model."
            ) from error
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(ArithmeticError, AttributeError, MemoryError, LookupError, TypeError, ValueError),
        ) as error:
            raise InputError(
                f"{os.fspath(path)!r} is not a saved crossgrain model, or is damaged or cut short."
            ) from error


def _member(name: str) -> zipfile.ZipInfo:
    """Describe a member with no time stamp, so that the same model gives the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED if name == _DESCRIPTION else zipfile.ZIP_STORED
    return member


def _check_version(description: dict[str, Any]) -> None:
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model was saved in format {description['format_version']}, by crossgrain "
            f"{description['written_by']!r}. This release reads up to format {FORMAT_VERSION}: "
            "upgrade crossgrain."
        )
