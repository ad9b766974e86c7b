"""A Merkle tree's hashes kept as C2SP tiles: 256 hashes side by side, at every eighth height."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from ledger.core.errors import Invalid
from ledger.core.merkle import HASH_SIZE, Subtrees, node_hash

HEIGHT = 8
WIDTH = 1 << HEIGHT

# Gives the tile at (level, index) as far as it is filled.
Tiles = Callable[[int, int], bytes]


def subtrees(tiles: Tiles) -> Subtrees:
    """Read subtree hashes out of tiles, fetching each tile only once."""
    tile = cache(tiles)

    def subtree(height: int, index: int) -> bytes:
        level, above = divmod(height, HEIGHT)
        number, slot = divmod(index << above, WIDTH)
        found = tile(level, number)[slot * HASH_SIZE :][: HASH_SIZE << above]
        if len(found) != HASH_SIZE << above:
            raise Invalid(f"tile {level}/{number} is missing or too short")
        return _remembered_root(found)

    return subtree


def extend(tiles: Tiles, size: int, leaves: Sequence[bytes]) -> dict[tuple[int, int], bytes]:
    """Return the tiles that change when leaf hashes join a tree of `size` leaves."""
    changed = {}
    level, hashes = 0, list(leaves)
    while hashes:
        first, filled = divmod(size, WIDTH)
        row = (tiles(level, first) if filled else b"") + b"".join(hashes)
        hashes = []
        for offset in range(0, len(row), WIDTH * HASH_SIZE):
            tile = row[offset : offset + WIDTH * HASH_SIZE]
            changed[level, first + offset // (WIDTH * HASH_SIZE)] = tile
            if len(tile) == WIDTH * HASH_SIZE:
                hashes.append(tile_root(tile))
        level, size = level + 1, first
    return changed


def tile_root(tile: bytes) -> bytes:
    """The hash above a full tile, or above any power of two of its hashes."""
    row = [tile[start : start + HASH_SIZE] for start in range(0, len(tile), HASH_SIZE)]
    while len(row) > 1:
        row = list(map(node_hash, row[::2], row[1::2]))
    return row[0]


@lru_cache(maxsize=4096)
def _remembered_root(hashes: bytes) -> bytes:
    """Every checkpoint and proof asks again for the subtrees at the log's edge and top."""
    return tile_root(hashes)
