"""Fit the default EBM, or the released linear model, on one thread in its own environment."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

if sys.argv[1] == "ebm":
    from interpret.glassbox import ExplainableBoostingClassifier as Classifier
    from interpret.glassbox import ExplainableBoostingRegressor as Regressor
else:
    from crossgrain import GroupLassoCV as Regressor
    from crossgrain import LogisticGroupLassoCV as Classifier

given, result = map(Path, sys.argv[2:])
X, y, X_test = pickle.loads(given.read_bytes())
X, y, X_test = pd.DataFrame(X), np.array(y), pd.DataFrame(X_test)
has_classes = y.dtype.kind == "i"
model = (Classifier if has_classes else Regressor)(n_jobs=1)
start = time.process_time()
model.fit(X, y)
seconds = time.process_time() - start
predictions = model.predict_proba(X_test) if has_classes else model.predict(X_test)
result.write_bytes(pickle.dumps((predictions.tolist(), seconds)))
