"""The library that the runtime and every Lambda bundle."""
