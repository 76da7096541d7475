"""Counts, durations and plain text, as messages and tables write them."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def in_words(seconds: float) -> str:
    if seconds < 89.5:
        return f"{max(seconds, 1):.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02d} min"


def plain_text(value: str) -> str:
    """One line, without the control characters that a terminal would obey."""
    if value.isprintable():
        return value
    return "".join(character if character.isprintable() else "\ufffd" for character in " ".join(value.split()))


def plain_lines(value: str) -> str:
    """The same for a message that may have several lines."""
    return "\n".join(map(plain_text, value.split("\n")))
