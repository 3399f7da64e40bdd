"""Stage settings, bundles, constructs and stacks."""
