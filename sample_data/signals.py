"""Drawn pictures of traffic lights, and a way to save them without an imaging library."""

from __future__ import annotations

import struct
import zlib

import numpy as np
from numpy.typing import NDArray

SIDE = 64
_LAMPS = {"stop": (235, 40, 35), "wait": (250, 180, 20), "go": (30, 200, 90)}


def generate(count: int, seed: int) -> tuple[NDArray[np.uint8], list[str]]:
    """The pictures, and what the light in each one says."""
    generator = np.random.default_rng(seed)
    signals = [list(_LAMPS)[number % len(_LAMPS)] for number in range(count)]
    return np.array([_picture(signal, generator) for signal in signals]), signals


def _picture(signal: str, generator: np.random.Generator) -> NDArray[np.uint8]:
    y, x = np.mgrid[:SIDE, :SIDE]
    picture = np.where((y < generator.integers(40, 54))[..., None], (150.0, 195, 235), (120, 140, 110))
    picture *= generator.uniform(0.7, 1.05)
    across, down = generator.integers(29, 36), generator.integers(26, 31)
    picture[(abs(x - across) <= 1) & (y > down)] = 90
    picture[(abs(x - across) <= 9) & (abs(y - down) <= 22)] = 35
    for place, (name, colour) in enumerate(_LAMPS.items(), -1):
        picture[np.hypot(x - across, y - down - 14 * place) <= 6] = colour if name == signal else 70
    return (picture + generator.normal(0, 4, picture.shape)).clip(0, 255).astype(np.uint8)


def png(pixels: NDArray[np.uint8]) -> bytes:
    """An RGB picture as a PNG file. The samples must build without the `image` extra."""
    height, width, _ = pixels.shape
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
