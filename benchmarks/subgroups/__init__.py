"""Subgroup discovery: speed beside the peers, calibration, and the paper's experiments."""
