"""A fit that is cut short leaves no half-fitted model."""

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from crossgrain.table import TableEstimator
from tests.fixtures.models import NAMES, fit, quick_model, small_table


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_refit_leaves_the_model_unfitted(name, monkeypatch):
    def interrupt(self, attribute, value):
        if attribute == "n_features_in_":
            raise KeyboardInterrupt
        object.__setattr__(self, attribute, value)

    model = fit(quick_model(name), *small_table())
    monkeypatch.setattr(TableEstimator, "__setattr__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(model, *small_table())
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
