"""Fit the default explainable boosting machine on one thread, in its own environment."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

given, result = map(Path, sys.argv[1:])
X, y, X_test = pickle.loads(given.read_bytes())
X, y, X_test = pd.DataFrame(X), np.array(y), pd.DataFrame(X_test)
has_classes = y.dtype.kind == "i"
model = (ExplainableBoostingClassifier if has_classes else ExplainableBoostingRegressor)(n_jobs=1)
start = time.process_time()
model.fit(X, y)
seconds = time.process_time() - start
predictions = model.predict_proba(X_test) if has_classes else model.predict(X_test)
result.write_bytes(pickle.dumps((predictions.tolist(), seconds)))
