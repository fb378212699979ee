"""Names for the states, types and protections of Windows' memory regions."""

STATES = {0x1000: "committed", 0x2000: "reserved", 0x10000: "free"}
TYPES = {0x20000: "private", 0x40000: "mapped", 0x1000000: "image"}

_PROTECTIONS = {2: "r--", 4: "rw-", 8: "rw-", 0x10: "--x", 0x20: "r-x", 0x40: "rwx", 0x80: "rwx"}
_GUARD = 0x100


def protection(flags: int) -> str:
    """PAGE_* flags in the form `rw-`."""
    access = _PROTECTIONS.get(flags & 0xFF, "---")
    return f"{access} guard" if flags & _GUARD else access
