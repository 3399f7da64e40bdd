"""Tools that run in the process."""
