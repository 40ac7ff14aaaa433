"""Numbers as the page and the terminal both spell them."""


def percent(share: float) -> str:
    """Never rounded to a certainty that no classifier has."""
    if share < 0.0001:
        return "under 0.01%"
    if share < 0.00995:
        return f"{share:.2%}"
    if share > 0.99:
        return "over 99%"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def reading(value: float | None, unit: str) -> str:
    if value is None:
        return "unreadable"
    number = f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0.0:.3g}"
    return f"{number}{unit}" if unit in ("%", "") else f"{number} {unit}"
