"""Stacks only wire constructs together, and are split by lifetime."""
