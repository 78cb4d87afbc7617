"""Refuses compressed files that would fill the memory, before pydicom unpacks them."""

import zlib
from math import prod
from pathlib import Path

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.filereader import read_dataset, read_preamble

from ...core.base.errors import InputError
from ...core.base.input_limits import LIMITS

_ANY_RATIO_BYTES, _MOST_RATIO = 100_000_000, 20
_CHUNK_BYTES = 1 << 20
_FRAME_HEADER_BYTES = 4096


def require_small_when_inflated(path: Path) -> None:
    """Counts what a deflated file unpacks to, a megabyte at a time. Any other file passes."""
    with path.open("rb") as file:
        read_preamble(file, force=True)
        meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
            return
        inflater, unpacked, packed = zlib.decompressobj(-zlib.MAX_WBITS), 0, path.stat().st_size
        while not inflater.eof and (chunk := inflater.unconsumed_tail or file.read(_CHUNK_BYTES)):
            unpacked += len(inflater.decompress(chunk, _CHUNK_BYTES))
            _require_in_proportion(unpacked, packed)


def require_small_when_decoded(dataset: Dataset) -> None:
    """Compares compressed pixel data with the size that its header claims. Any other data passes."""
    if "PixelData" not in dataset or not dataset["PixelData"].is_undefined_length:
        return
    frames = int(dataset.get("NumberOfFrames") or 1)
    frame_bytes = prod(int(dataset[key].value) for key in ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated")) // 8
    _require_in_proportion(frames * frame_bytes, len(dataset.PixelData))
    # pydicom unpacks whatever is there before it compares that with the header.
    for number, frame in enumerate(generate_frames(dataset.PixelData, number_of_frames=frames), 1):
        if number > frames or len(frame) > 2 * frame_bytes + _FRAME_HEADER_BYTES:
            raise ValueError("its compressed pixel data is larger than its header states")


def _require_in_proportion(unpacked_bytes: int, packed_bytes: int) -> None:
    most = min(max(_ANY_RATIO_BYTES, _MOST_RATIO * packed_bytes), LIMITS["bytes in a compressed DICOM file, unpacked"])
    if unpacked_bytes > most:
        raise InputError(
            f"it unpacks to more than {most / 1e6:.0f} MB, the limit for its size. Export it without compression."
        )
