"""Published weights, from the Hugging Face hub or a folder. A checksum vouches for them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy

from tanul.errors import TanulError
from tanul.typing import Arrays

FILE, PATIENCE = "model.safetensors", 3  # seconds


class Published(NamedTuple):
    name: str
    sha256: str


class UnreachableError(TanulError):
    """The weights are not in the cache, and the hub did not give them."""


def download(source: Published) -> Path:
    """Once they are in the cache, no connection is made."""
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(source.name, FILE), str):
        return Path(cached)
    try:
        # The download itself would try again and again.
        hub.get_hf_file_metadata(hub.hf_hub_url(source.name, FILE), timeout=PATIENCE)
        return Path(hub.hf_hub_download(source.name, FILE))
    except Exception as error:  # which kinds depends on the library's version, and on its client
        why = type(error).__name__
        raise UnreachableError(f"{source.name} could not be downloaded ({why}).") from error


def read_weights(path: Path, known: Sequence[Published]) -> tuple[Published, Arrays]:
    """Of a file or its folder: which of the known ones it is, and the arrays."""
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise TanulError(f"There is no file {path}.")
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    for source in known:
        if source.sha256 == checksum:
            return source, safetensors.numpy.load_file(path)
    names = " or ".join(source.name for source in known)
    raise TanulError(
        f"{path} does not have the checksum of {names}. Delete it, and fetch it again."
    )
