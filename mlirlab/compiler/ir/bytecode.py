"""Reads the tables of MLIR bytecode, which is far quicker than walking a module to learn what it holds.

The format is described at https://mlir.llvm.org/docs/BytecodeFormat/.
"""

_STRINGS, _DIALECTS, _RESOURCES = 0, 1, 5


class _Reader:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def varint(self) -> int:
        first = self.data[self.position]
        size = (first & -first).bit_length() or 9
        self.position += size
        return int.from_bytes(self.data[self.position - size : self.position], "little") >> min(size, 8)

    def section(self) -> tuple[int, range]:
        """Skip a section. Returns its kind and where its contents are."""
        header = self.data[self.position]
        self.position += 1
        length = self.varint()
        if header & 0x80:
            alignment = self.varint()
            self.position += -self.position % alignment
        self.position += length
        return header & 0x7F, range(self.position - length, self.position)


def _sections(data: bytes) -> dict[int, range]:
    reader = _Reader(data, data.index(b"\0", 5) + 1)  # After the magic number, version and producer.
    sections: dict[int, range] = {}
    while reader.position < len(data):
        kind, span = reader.section()
        sections[kind] = span
    return sections


def has_resources(data: bytes) -> bool:
    return bool(_sections(data).get(_RESOURCES))


def op_names(data: bytes) -> frozenset[str]:
    """The names of the ops in the module, and `dialect.` for every dialect that it uses."""
    sections = _sections(data)
    reader = _Reader(data, sections[_STRINGS].start)
    sizes = [reader.varint() for _ in range(reader.varint())]
    strings = []
    for size in reversed(sizes):
        strings.append(data[reader.position : reader.position + size - 1])
        reader.position += size

    reader.position = sections[_DIALECTS].start
    dialects = []
    for _ in range(reader.varint()):
        entry = reader.varint()
        dialects.append(strings[entry >> 1] + b".")
        if entry & 1:
            reader.section()  # The dialect's version.
    reader.varint()  # The number of op names.
    names = list(dialects)
    while reader.position < sections[_DIALECTS].stop:
        dialect = dialects[reader.varint()]
        names += [dialect + strings[reader.varint() >> 1] for _ in range(reader.varint())]
    return frozenset(name.decode(errors="replace") for name in names)
