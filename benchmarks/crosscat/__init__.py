"""CrossCat beside pylace, and its calibration."""
