"""Error rates, reports and calibration."""
