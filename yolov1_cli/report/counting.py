"""Numbers in sentences."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 image` or `4,952 images`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
