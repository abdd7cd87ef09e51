"""The recorder's Python half: its shared memory, its socket, and the files that are made of them."""

SUFFIX, MAGIC = ".ffrec", b"\x89ffrec\r\n"
"""Every path is tested for these, so they need no other import."""
