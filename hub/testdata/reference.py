"""Play huggingface_hub's part in the tests of package hub. The environment names the mock and the cache."""

import hashlib
import os
import sys
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, scan_cache_dir, snapshot_download
from huggingface_hub.utils._fixes import WeakFileLock
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store


def download(repository: str) -> None:
    """Fetch a whole snapshot."""
    snapshot_download(repository)


def share(repository: str) -> None:
    """Fetch a snapshot, and move its data to the store that repositories share, as a download through Xet does."""
    blob = Path(snapshot_download(repository), "onnx", "model.data").resolve()
    moved = publish_blob_to_shared_store(
        blob_path=str(blob), xet_hash=blob.name, cache_dir=constants.HF_HUB_CACHE, expected_size=blob.stat().st_size
    )
    assert moved and blob.is_symlink()


def read(repository: str, *files: str) -> None:
    """Print the SHA-256 of some files, which are fetched one by one, and check the whole cache."""
    for file in files:
        print(hashlib.sha256(Path(hf_hub_download(repository, file)).read_bytes()).hexdigest())
    warnings = scan_cache_dir().warnings
    assert not warnings, warnings


def lock(path: str) -> None:
    """Hold a lock until stdin ends."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with WeakFileLock(path):
        print("locked", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    assert os.environ["HF_ENDPOINT"].startswith("http://127.0.0.1:")
    globals()[sys.argv[1]](*sys.argv[2:])
