"""The test's side of disk_faults.cpp."""

import ctypes
import mmap
import os

WRITE, SYNC, LOSS = 1, 2, 3


class Control(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_int32) for name in ("call", "spared", "stalls", "failures", "disturbed")
    ]


class Disk:
    """The disk as it seems to a program that is started with `environment`."""

    def __init__(self, directory):
        path = directory / "disk-control"
        path.write_bytes(bytes(Control()))
        with open(path, "r+b") as file:
            self._control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
        self.environment = {
            "LD_PRELOAD": os.environ["DISK_FAULTS"],
            "DISK_FAULTS_CONTROL": str(path),
        }

    def disturb(self, call, spared=0, stalls=False, failures=0):
        """Lets `spared` such calls through. The next ones stall, and then `failures` fail."""
        control = self._control
        control.spared, control.stalls, control.failures = spared, stalls, failures
        control.disturbed = 0
        control.call = call

    def was_disturbed(self):
        return self._control.disturbed > 0

    def release(self):
        self._control.stalls = False

    def heal(self):
        self._control.call = self._control.failures = 0
        self.release()
