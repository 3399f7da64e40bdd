from strands import tool


@tool
def add_numbers(a: float, b: float) -> float:
    """Add two numbers.

    Args:
        a: The first number
        b: The second number
    """
    return a + b
