import struct

import pytest

from firstfault.device.arrays import read_array
from firstfault.device.memory import DeviceMemory, Unreadable
from firstfault.device.saved import SavedMemory, save_range
from firstfault.recording.tensors import Tensor


class Bytes(DeviceMemory):
    def __init__(self, data):
        self.data = data

    def read_into(self, address, buffer):
        if address + len(buffer) > len(self.data):
            raise Unreadable("past the end")
        buffer[:] = self.data[address : address + len(buffer)]


def test_saved_ranges_read_back_across_files(tmp_path):
    for address, size in [(20, 10), (10, 10), (40, 5)]:
        save_range(Bytes(bytes(range(50))), address, size, tmp_path)
    saved = SavedMemory(tmp_path)
    assert saved.read(15, 10) == bytes(range(15, 25))
    assert {path.stat().st_mode & 0o077 for path in tmp_path.iterdir()} == {0}
    with pytest.raises(Unreadable, match="not saved"):
        saved.read(25, 20)
    max(tmp_path.glob("*.bin")).write_bytes(b"1")
    with pytest.raises(Unreadable, match="cut short"):
        saved.read(40, 5)


def test_a_range_that_cannot_be_read_leaves_no_file(tmp_path):
    with pytest.raises(Unreadable):
        save_range(Bytes(b"abc"), 0, 4, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("data", "tensor", "wanted"),
    [
        (struct.pack("4q", 1, 2, 3, 4), Tensor(0, "int64", (2, 2), (1, 2)), [[1, 3], [2, 4]]),
        (struct.pack("2H", 0, 0xC020), Tensor(2, "bfloat16", (2,), (0,)), [-2.5, -2.5]),
        (struct.pack("i", 9), Tensor(0, "int32", (), ()), 9),
        (b"", Tensor(0, "int64", (0, 3), (3, 1)), []),
    ],
)
def test_a_tensor_keeps_its_layout(data, tensor, wanted):
    assert read_array(Bytes(data), tensor).tolist() == wanted
