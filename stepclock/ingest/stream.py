"""A trace file's JSON text, block by block, whether it is plain, gzip or zstd."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from isal import igzip_lib

from stepclock.ingest.faults import Unreadable

BLOCK_BYTES = 1 << 20
MAX_INFLATION = 200  # real traces inflate 10 to 40 times
_INFLATION_GRACE_BYTES = 32 << 20
_READ_BYTES = 128 << 10
_BLOCKS_AHEAD = 8
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # pzstd starts with a frame to skip


def check_inflation(inflated: int, stored: int) -> None:
    if inflated > max(_INFLATION_GRACE_BYTES, MAX_INFLATION * stored):
        raise Unreadable(f"inflates past the limit of {MAX_INFLATION} times its size: if you trust it, unpack it first")


def first_text(path: Path) -> bytes:
    """The start of a file's text, to recognise it by. Empty if that fails: the load that follows says why."""
    head = b""
    with suppress(OSError, Unreadable), path.open("rb") as file:
        for text in TextBlocks(file):
            if len(head := head + text) >= _READ_BYTES:
                break
    return head


def read_ahead(blocks: Iterable[bytes]) -> Generator[bytes]:
    """The same blocks, inflated by another thread while the caller works. Close it before the file."""
    source = iter(blocks)
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, source, None) for _ in range(_BLOCKS_AHEAD))
        while (block := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, source, None))
            yield block


class TextBlocks:
    """Iterates over the text. `cut_off` then says whether the compressed stream ended early."""

    def __init__(self, file: BinaryIO, on_read: Callable[[int], None] | None = None) -> None:
        self._file = file
        self._on_read = on_read
        self._bytes_read = 0
        self.cut_off = False

    def __iter__(self) -> Iterator[bytes]:
        first = self._read()
        stored = chain([first], iter(self._read, b""))
        if first.startswith(_ZSTD_MAGICS):
            return self._inflate_zstd(stored)
        return self._inflate(stored) if first.startswith(_GZIP_MAGIC) else stored

    def _read(self) -> bytes:
        block = self._file.read(_READ_BYTES)
        self._bytes_read += len(block)
        if self._on_read:
            self._on_read(len(block))
        return block

    def _inflate(self, stored: Iterator[bytes]) -> Iterator[bytes]:
        # Not `igzip.open`: on a cut-off file it raises without the text of its last read, which --salvage needs.
        member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        inflated = 0
        for block in stored:
            text = b""
            # Not `needs_input`, which can be true while a little text is still to come.
            while block or (len(text) == BLOCK_BYTES and not member.eof):
                if member.eof:  # gzip files may be concatenated, or padded with zeros
                    if not (block := block.lstrip(b"\0")):
                        break
                    member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
                try:
                    text = member.decompress(block, BLOCK_BYTES)  # more would leave the cache before it is scanned
                except igzip_lib.IsalError as error:  # type: ignore[misc]  # its stub has the wrong type
                    raise Unreadable(f"is corrupt: its gzip data is damaged ({error})") from error
                block = member.unused_data
                inflated += len(text)
                check_inflation(inflated, self._bytes_read - len(block))
                yield text
        self.cut_off = not member.eof

    def _inflate_zstd(self, stored: Iterator[bytes]) -> Iterator[bytes]:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        frame = zstd.ZstdDecompressor()  # it refuses a window over 128 MiB, which bounds its memory
        inflated = 0
        for block in stored:
            while block or not (frame.eof or frame.needs_input):
                if frame.eof:
                    frame = zstd.ZstdDecompressor()
                try:
                    text = frame.decompress(block, 4 * BLOCK_BYTES)
                except zstd.ZstdError as error:
                    raise Unreadable(f"is corrupt, or needs `zstd -d --long=31` first ({error})") from error
                block = frame.unused_data
                inflated += len(text)
                check_inflation(inflated, self._bytes_read - len(block))
                if text:
                    yield text
        self.cut_off = not frame.eof
