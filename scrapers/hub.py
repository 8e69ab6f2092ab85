"""Finds a pretrained network's files: in a folder, in Hugging Face's cache, or on the hub."""

import logging
from pathlib import Path

from corpora.errors import InputError, PlotrecError

log = logging.getLogger(__name__)

FILES = ("config.json", "tokenizer.json", "model.safetensors")
_PATIENCE = 5  # seconds


class Unreachable(PlotrecError):
    """The files may well exist, but cannot be had now."""


def network_files(name: str) -> list[Path]:
    """`FILES`, from a folder, or from the hub's `OWNER/MODEL` or `OWNER/MODEL@REVISION`."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return _from_hub(*name.partition("@")[::2])
    for missing in (file for file in FILES if not (folder / file).is_file()):
        raise InputError(f"The encoder's folder {folder} has no {missing}. It needs {', '.join(FILES)}.")
    return [folder / file for file in FILES]


def _from_hub(name: str, revision: str) -> list[Path]:
    import huggingface_hub as hub
    from huggingface_hub import errors

    at = revision or None
    try:
        cached = [hub.try_to_load_from_cache(name, file, revision=at) for file in FILES]
        if all(isinstance(path, str) for path in cached):
            return [Path(str(path)) for path in cached]
        # Unlike a download, this does not try again, so a machine that is offline finds out at once.
        found = [hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=at), timeout=_PATIENCE) for file in FILES]
        log.info("Downloading the sentence encoder %s, once: %.0f MB.", name, sum(f.size or 0 for f in found) / 1e6)
        return [Path(hub.hf_hub_download(name, file, revision=at)) for file in FILES]
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise InputError(f"There is no encoder {name!r}, as a folder or on the hub. Check its name.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise InputError(f"The encoder {name} lacks one of {', '.join(FILES)}. Choose another.") from error
    except Exception as error:  # the hub's client passes on those of its HTTP library, and of the disk
        raise Unreachable(f"{name} could not be downloaded ({type(error).__name__})") from error
