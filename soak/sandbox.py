"""A network and disks that only this process and its children can see. It needs Linux, but not root."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_ROOMY_BYTES = 64 << 30  # a tmpfs takes only the memory that its files need


def enter() -> None:
    """Before any thread starts. Afterwards every port is free, and there is no way out but loopback."""
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS | os.CLONE_NEWNET)
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


class Disk:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_ROOMY_BYTES}", "soak", path], check=True)

    def fill(self) -> None:
        """Leaves a little room, so that it runs out in the middle of a write."""
        for _ in range(100):  # a disk that has grown past the new size meanwhile refuses it
            if not (attempt := self._resize(shutil.disk_usage(self.path).used + 16384)).returncode:
                return
        attempt.check_returncode()

    def free(self) -> None:
        self._resize(_ROOMY_BYTES).check_returncode()

    def remove(self) -> None:
        subprocess.run(["umount", "--lazy", self.path], check=True)

    def _resize(self, size: int) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", self.path], capture_output=True
        )
