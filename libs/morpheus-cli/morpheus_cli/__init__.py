"""The `morpheus` command."""
