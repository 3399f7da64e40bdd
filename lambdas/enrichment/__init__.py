"""Seller enrichment: three Lambda handlers over plain logic."""
