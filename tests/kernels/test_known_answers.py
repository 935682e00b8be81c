"""The hashes and the random generator give their published values."""

import numpy as np
import pytest

from workbench.kernels.random.philox import Stream
from workbench.kernels.text.hashing import farm_fingerprint, murmur_hash, sip_hash


@pytest.mark.parametrize(
    ("length", "expected"), [(0, 0x726FDB47DD0E0E31), (1, 0x74F839C593DC67FD), (15, 0xA129CA6149BE45E5)]
)
def test_sip_hash_of_the_reference_vectors(length, expected):
    assert sip_hash(bytes(range(length)), (0x0706050403020100, 0x0F0E0D0C0B0A0908)) == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [(b"", 0x9AE16A3B2F90404F), (b"Hello", 15404698994557526151), (b"World", 18308117990299812472)],
)
def test_farm_fingerprint(data, expected):
    assert farm_fingerprint(data) == expected


def test_murmur_hash_passes_smhashers_verification():
    hashes = b"".join(murmur_hash(bytes(range(size)), 256 - size).to_bytes(8, "little") for size in range(256))
    assert murmur_hash(hashes, 0) & 0xFFFFFFFF == 0x1F0D3804


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        (0, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (2**64 - 1, 2**128 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (0x299F31D0A4093822, 0x0370734413198A2E85A308D3243F6A88, [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]),
    ],
)
def test_philox_of_the_reference_vectors(key, counter, expected):
    assert Stream(key, counter).words(4).tolist() == expected


def test_the_philox_counter_carries_into_its_high_half():
    np.testing.assert_array_equal(Stream(5, 2**64 - 1).words(8)[4:], Stream(5, 2**64).words(4))
