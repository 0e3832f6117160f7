"""Speed beside the peers, calibration, and the papers' experiments."""
