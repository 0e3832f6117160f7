"""Learned groups of columns: the paper's figures, recovery, calibration, and the study."""
