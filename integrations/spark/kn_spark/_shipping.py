"""Send kncli and a model to the executors, as one archive that Spark unpacks once on each."""

import atexit
import hashlib
import os
import shutil
import tarfile
import tempfile

from pyspark import SparkContext

from ._task import Package

_shipped: set[tuple[str, str]] = set()


def ship(context: SparkContext, program: str, model_files: list[str], labels: str | None) -> Package:
    """The model's files keep their places beside each other. The first is the ONNX file."""
    paths = [os.path.abspath(path) for path in model_files]
    # kn looks at the name of the folder that has the ONNX file, so that goes too.
    root = os.path.dirname(os.path.commonpath([os.path.dirname(path) for path in paths]))
    names = ["model/" + os.path.relpath(path, root).replace(os.sep, "/") for path in paths]
    members = {"kncli": program, **dict(zip(names, paths, strict=True))}
    labels_name = None
    if labels:
        labels_name = "labels" + os.path.splitext(labels)[1]
        members[labels_name] = labels

    # Spark refuses other contents under a name that it has had.
    archive = f"kn-{_digest(members)}.tar"
    if (context.applicationId, archive) not in _shipped:
        folder = tempfile.mkdtemp(prefix="kn-spark-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)  # an executor that starts later fetches it from here
        with tarfile.open(os.path.join(folder, archive), "w", dereference=True) as packed:
            for name, path in members.items():
                packed.add(path, name, filter=_plain)
        context.addArchive(os.path.join(folder, archive))
        _shipped.add((context.applicationId, archive))
    return Package(archive, names[0], labels_name)


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.name == "kncli" else 0o644
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _digest(members: dict[str, str]) -> str:
    digest = hashlib.sha256()
    for name, path in members.items():
        digest.update(f"{name!a} {os.path.getsize(path)}\n".encode())
        with open(path, "rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    return digest.hexdigest()[:32]
