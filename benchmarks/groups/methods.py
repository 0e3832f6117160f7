"""What the comparisons with scikit-learn's linear models share."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

# Shared by all methods, so that the luck of the folds is no part of their differences.
FOLDS = KFold(5, shuffle=True, random_state=0)


def indicators(X: pd.DataFrame) -> pd.DataFrame:
    """Encode the labels, and name each feature by the position of its column."""
    blocks = [pd.get_dummies(X[[name]]).astype(float) for name in X]
    positions = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return pd.DataFrame(np.hstack(blocks), columns=positions)
