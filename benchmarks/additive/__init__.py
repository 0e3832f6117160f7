"""The additive models beside boosting and EBM, and the calibration of their p-values."""
