"""What the characters of symbol fonts look like. A file stores them as unrelated letters."""

# ruff: noqa: RUF001

_GREEK = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ"
_LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# By the start of the font's name. The first that fits is used.
_FONTS = {
    "wingdings2": dict(zip("OPQRST£\x97", "✗✓☒☑☒☒☐•", strict=True)),
    "wingdings3": {},
    "wingdings": dict(zip("üûþýx¨opqr§lnvØàè\x9f\x99", "✓✗☑☒☒☐☐☐☐☐▪●■❖➢→→•❍", strict=True)),
    "symbol": {each: each for each in " !#%&()+,./0123456789:;<=>?[]_{|}°±"}
    | dict(zip(_LATIN, _GREEK, strict=True))
    | dict(zip("-*£³´¸¹»¥®¬·×¢åÖ¶", "−∗≤≥×÷≠≈∞→←•⋅′∑√∂", strict=True)),
}
_PRIVATE_USE = range(0xF000, 0xF100)


def symbol(font: str, code: int) -> str | None:
    """None if it is not known."""
    name = font.rpartition("+")[2].lower().replace(" ", "").replace("-", "")
    table = next((table for start, table in _FONTS.items() if name.startswith(start)), {})
    return table.get(chr(code & 0xFF if code in _PRIVATE_USE else code))
