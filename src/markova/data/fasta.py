"""FASTA: each record is a sequence of letters, held in a byte each."""

import re
from collections.abc import Iterator

import numpy as np

from markova.data.columns import Symbols
from markova.data.table import Field, Table
from markova.errors import InputError

FASTA_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*>")
BLOCK = 1 << 22
UPPER_CASE = bytes(range(256)).upper()
RESIDUES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ*-."
UNCERTAIN_BASES = b"NRYSWKMBDHV"


def read_fasta(data: bytes, source: str) -> Table:
    if not FASTA_START.match(data):
        raise InputError(f"{source}, line 1: a FASTA file starts with a header such as '>name'")
    letters = np.empty(len(data), np.uint8)
    names, ends, filled, seen = [], [], 0, b""
    for name, start, stop in _records(data):
        record_start = filled
        for offset in range(start, stop, BLOCK):
            block = data[offset : min(offset + BLOCK, stop)].translate(UPPER_CASE, b" \t\r\n")
            seen += bytes(set(block.translate(None, seen)))
            if strays := seen.translate(None, RESIDUES):
                index = min(map(block.index, strays))
                place = f"{source}, record {name}, position {filled - record_start + index + 1}"
                raise InputError(f"{place}: {chr(block[index])!a} is not a letter of a sequence")
            letters[filled : filled + len(block)] = np.frombuffer(block, np.uint8)
            filled += len(block)
        if filled == record_start:
            raise InputError(f"{source}, record {name}: has a header but no sequence; is the file cut short?")
        names.append(name)
        ends.append(filled)
    unknown = bytes(sorted(set(seen) & set(UNCERTAIN_BASES))) if _are_bases(letters[:filled], seen) else b""
    symbols = _encode(letters[:filled], bytes(sorted(seen.translate(None, unknown))))
    notes = (f"Read the uncertain bases ({', '.join(unknown.decode())}) as missing.",) if unknown else ()
    bounds = np.array([0, *ends], np.int64)

    def locate(row: int) -> str:
        record = int(np.searchsorted(bounds, row, "right")) - 1
        return f"{source}, record {names[record]}, position {row - bounds[record] + 1}"

    return Table(source, {"symbol": Field(lambda: symbols)}, filled, locate, notes, np.diff(bounds), tuple(names))


def _records(data: bytes) -> Iterator[tuple[str, int, int]]:
    """Each record's name, and where its letters start and stop."""
    headers = re.compile(rb">[ \t]*(\S*)[^\r\n]*")
    start, count = data.find(b">"), 0
    while start >= 0 and (header := headers.match(data, start)):
        start, count = data.find(b">", header.end()), count + 1
        yield header[1].decode(errors="replace") or str(count), header.end(), len(data) if start < 0 else start


def _are_bases(letters: np.ndarray, seen: bytes) -> bool:
    """In a protein, N is asparagine."""
    sample = letters[:: 1 + len(letters) // 10_000].tobytes()
    mostly_plain = len(sample.translate(None, b"ACGTUN-.")) <= len(sample) / 4
    return mostly_plain and not seen.translate(None, b"ACGTU-." + UNCERTAIN_BASES)


def _encode(letters: np.ndarray, alphabet: bytes) -> Symbols:
    """Turn letters into codes in place; one outside the alphabet becomes -1."""
    codes = bytes(alphabet.find(letter) % 256 for letter in range(256))
    for start in range(0, len(letters), BLOCK):
        block = letters[start : start + BLOCK]
        block[:] = np.frombuffer(block.tobytes().translate(codes), np.uint8)
    return Symbols(letters.view(np.int8), tuple(alphabet.decode()))
