"""Container images for the test node, made of this machine's own programs. Nothing is pulled."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.node.host import SYSTEM_PATH

PAUSE_IMAGE = "localhost/pause:1"
RUNNER_IMAGE = "localhost/runner:1"
JOB_IMAGE = "localhost/job:1"
SERVICE_IMAGE = "localhost/service:1"

_TOOLS = """
    base64 bash cat chmod cp dirname env find grep head id ls mkdir mv nproc rm sh sleep sort stat
    tail tar timeout touch
"""
_HOME, _RUNNER_ID = "home/runner", 1001
_USERS = b"root:x:0:0::/root:/bin/bash\nrunner:x:1001:1001::/home/runner:/bin/bash\n"
_GROUPS = b"root:x:0:\nrunner:x:1001:\ndocker:x:123:runner\n"
_ENV = ["PATH=/usr/bin:/bin"]


def program_files(programs, env=None):
    """From paths in an image to programs here. Adds the shared libraries that they load."""
    command = ["ldd", *programs.values()]
    listing = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    libraries = re.findall(r"^\t(?:\S+ => )?(/\S+) \(0x", listing, re.MULTILINE)
    return programs | {
        f"{'lib64' if '/ld-linux' in path else 'usr/lib'}/{Path(path).name}": path
        for path in libraries
    }


def shell_files():
    tools = {f"usr/bin/{name}": shutil.which(name, path=SYSTEM_PATH) for name in _TOOLS.split()}
    shells = {f"bin/{name}": tools[f"usr/bin/{name}"] for name in ("sh", "bash")}
    return program_files(tools | shells) | {"etc/passwd": _USERS, "etc/group": _GROUPS}


def pause_image(catatonit):
    return image(PAUSE_IMAGE, {"pause": catatonit}, Entrypoint=["/pause", "-P"], User="65535:65535")


def runner_image(more_files, name=RUNNER_IMAGE):
    """As in GitHub's image, the user is given by name, which `runAsNonRoot` alone refuses."""
    own = {f"{_HOME}/run.sh": Path(__file__).with_name("runner.sh"), f"{_HOME}/externals/node": b""}
    files = shell_files() | own | more_files
    return image(name, files, User="runner", WorkingDir=f"/{_HOME}", Env=_ENV)


def workflow_images():
    """A job's container and a service. Both run as root, as most public images do."""
    yield image(JOB_IMAGE, shell_files(), Env=_ENV)
    yield image(SERVICE_IMAGE, shell_files(), Env=_ENV, Cmd=["sleep", "infinity"])


def image(name, files, **settings):
    """An archive like that of `docker save`. `files` maps paths to bytes or to files here."""
    layer = _archive(files, folders=["tmp"])
    config = {"architecture": "amd64", "os": "linux", "config": settings}
    config["rootfs"] = {
        "type": "layers",
        "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"],
    }
    index = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    documents = {"config.json": config, "manifest.json": index}
    return _archive(
        {"layer.tar": layer} | {n: json.dumps(d).encode() for n, d in documents.items()}
    )


def _archive(files, folders=()):
    parents = {str(parent) for path in files for parent in Path(path).parents} - {"."}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for path in sorted({*folders, *parents, *files}):
            entry = tarfile.TarInfo(path)
            entry.mode = 0o1777 if path == "tmp" else 0o755
            entry.uid = entry.gid = _RUNNER_ID if path.startswith(_HOME) else 0
            content = files.get(path, b"")
            content = content if isinstance(content, bytes) else Path(content).read_bytes()
            entry.type = tarfile.REGTYPE if path in files else tarfile.DIRTYPE
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
