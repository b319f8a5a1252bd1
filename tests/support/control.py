"""Speaking to a mount as a command does. These run in an agent's process."""
import fcntl
import json
import struct

CHUNK = struct.Struct("II8184s")
SEND = 1 << 30 | CHUNK.size << 16 | ord("a") << 8 | 0x78


def ask(request):
    """The reply to one short request."""
    text = json.dumps(request).encode()
    with open(".axis/control", "rb") as control:
        fcntl.ioctl(control, SEND, bytearray(CHUNK.pack(len(text), 1, text)))
        return json.load(control)
