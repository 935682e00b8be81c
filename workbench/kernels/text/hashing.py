"""64-bit hashes of bytes, bit for bit the published ones. The short names are those of their references."""

from __future__ import annotations

import struct

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _rotate(x: int, by: int) -> int:
    """A word rotated to the right."""
    x &= _MASK
    return (x >> by | x << 64 - by) & _MASK


def _mix(x: int) -> int:
    x &= _MASK
    return x ^ x >> 47


def _pair(u: int, v: int, factor: int) -> int:
    return _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor & _MASK


def _words(data: bytes, start: int, count: int) -> tuple[int, ...]:
    """Little-endian words. A negative start counts from the end."""
    return struct.unpack_from(f"<{count}Q", data, start)


def _farm_short(data: bytes) -> int:
    """The fingerprint of at most 64 bytes."""
    size = len(data)
    factor = _K2 + 2 * size
    if size == 0:
        return _K2
    if size < 4:
        y = data[0] + (data[size // 2] << 8)
        z = size + (data[-1] << 2)
        return _mix(y * _K2 ^ z * _K0) * _K2
    if size < 8:
        return _pair(size + (int.from_bytes(data[:4], "little") << 3), int.from_bytes(data[-4:], "little"), factor)
    if size <= 16:
        a, b = _words(data, 0, 1)[0] + _K2, _words(data, -8, 1)[0]
        return _pair(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    (a, b), (d, c) = _words(data, 0, 2), _words(data, -16, 2)
    a, c, d = a * (_K1 if size <= 32 else _K2), c * factor, d * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _pair(y, a + _rotate(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    (e, f), (g, h) = _words(data, 16, 2), _words(data, -32, 2)
    e, g, h = e * factor, (y + g) * factor, (z + h) * factor
    return _pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _weak(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    inner = a + words[1] + words[2]
    return (inner + words[3]) & _MASK, (_rotate(b + a + words[3], 21) + _rotate(inner, 44) + a) & _MASK


def farm_fingerprint(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    if len(data) <= 64:
        return _farm_short(data) & _MASK
    x, y = 81 * _K2 + _words(data, 0, 1)[0], 81 * _K1 + 113
    z = _mix(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    for start in [*range(0, len(data) - 64, 64), -64]:
        if start < 0:  # the last block overlaps the one before it
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            first = w[0] + ((len(data) - 1) & 63)
            v = v[0] + first, v[1]
            w = first + v[0], w[1]
        block = _words(data, start, 8)
        x = _rotate(x + y + v[0] + block[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + block[6], 42) * factor + v[0] * weight + block[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = _weak(block[:4], v[1] * factor, x + w[0]), _weak(block[4:], z + w[1], y + block[2])
        x, z = z, x
    return _pair(_pair(v[0], w[0], factor) + _mix(y) * _K0 + z, _pair(v[1], w[1], factor) + x, factor)


def murmur_hash(data: bytes, seed: int) -> int:
    """MurmurHash64A."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8
    state = seed ^ len(data) * factor
    for word in _words(data, 0, whole):
        state = (state ^ _mix(word * factor) * factor) * factor & _MASK
    if len(data) % 8:
        state = (state ^ int.from_bytes(data[8 * whole :], "little")) * factor
    return _mix(_mix(state) * factor)


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = (a + b) & _MASK, (c + d) & _MASK
        a, b, d = _rotate(a, 32), _rotate(b, 51) ^ a, _rotate(d, 48) ^ c
        a, c = (a + d) & _MASK, (c + b) & _MASK
        b, c, d = _rotate(b, 47) ^ c, _rotate(c, 32), _rotate(d, 43) ^ a
    return a, b, c, d


def sip_hash(data: bytes, key: tuple[int, ...]) -> int:
    """SipHash-2-4, with a key of two words."""
    constants = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = ((constant ^ part) & _MASK for constant, part in zip(constants, key * 2, strict=True))
    data += bytes(7 - len(data) % 8) + bytes([len(data) & 0xFF])
    for word in _words(data, 0, len(data) // 8):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d
