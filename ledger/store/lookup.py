"""The numbers by which digests and topics are indexed.

Digests arrive in no order, so every insert lands on another page of an index. With 60 bits for a
key instead of 71 characters, the indexes of a million entries stay in memory. Two texts may share
a key, so whoever needs an exact answer compares the text too.
"""

from zlib import crc32

_DIGITS = slice(len("sha256:"), len("sha256:") + 15)


def digest_key(digest: str) -> int:
    """Keys sort as digests do, so a prefix is a range of them."""
    try:
        return int(digest[_DIGITS], 16)
    except ValueError:
        return -1


def topic_key(topic: str) -> int:
    kind, _, subject = topic.partition("/")
    return (digest_key(subject) if subject else 0) + topic_offset(kind)


def topic_offset(kind: str) -> int:
    """Added to a subject's key, it gives the key of the topic of this kind."""
    return crc32(kind.encode())
