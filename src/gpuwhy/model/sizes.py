"""Sizes in words."""


def size_text(size: float) -> str:
    """Bytes in decimal units, as indexes and registries count them."""
    unit, larger = "B", ["kB", "MB", "GB", "TB"]
    while size >= 999.5 and larger:
        size, unit = size / 1000, larger.pop(0)
    return f"{size:.1f} {unit}" if size < 9.95 and unit != "B" else f"{size:.0f} {unit}"
