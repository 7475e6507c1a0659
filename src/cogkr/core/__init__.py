"""The model interface, and what is written once against it: training, evaluation, calibration, storage."""
