"""The run directory, the run store, and all of its SQL."""
