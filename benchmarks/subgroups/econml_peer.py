"""Runs in econml's environment: a default causal forest, then a tree of depth 2 on its effects.

Arguments: the table's .npz file, and the file for the result.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from econml.cate_interpreter import SingleTreeCateInterpreter
from econml.dml import CausalForestDML

warnings.simplefilter("ignore")
table = np.load(sys.argv[1])
X, y, arm = table["X"], table["y"], table["arm"].astype(int)
start = time.process_time()
forest = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=0).fit(y, arm, X=X)
tree = SingleTreeCateInterpreter(
    include_model_uncertainty=True, max_depth=2, min_samples_leaf=10, random_state=0
).interpret(forest, X)
seconds = time.process_time() - start

leaves, mean = tree.tree_model_.apply(X), forest.ate(X)
intervals = [tree.node_dict_[leaf]["ci"] for leaf in set(leaves)]
stands_out = any(not np.ravel(low)[0] <= mean <= np.ravel(high)[0] for low, high in intervals)
Path(sys.argv[2]).write_bytes(pickle.dumps((leaves.tolist(), bool(stands_out), seconds)))
