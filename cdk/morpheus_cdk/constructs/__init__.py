"""Constructs describe capabilities and take settings."""
