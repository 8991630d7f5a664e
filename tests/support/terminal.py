"""A program in a real pseudo-terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

import pyte

TUFFY = [sys.executable, "-m", "tuffy_tui"]


def tuffy(*arguments, piped=b"", **options):
    """A run with pipes and no terminal: its exit status, its stdout and its stderr."""
    run = subprocess.run([*TUFFY, *map(str, arguments)], input=piped, capture_output=True, check=False, **options)
    assert b"Traceback" not in run.stderr, run.stderr.decode()
    return run.returncode, run.stdout.decode(), run.stderr.decode()


class Terminal:
    def __init__(self, command, size=(120, 40), folder=None, **environment):
        columns, rows = size
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES", "TMUX")}
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=folder,
            start_new_session=True,
            env={**inherited, "TERM": "xterm-256color", "COLORTERM": "truecolor", **environment},
        )
        os.close(slave)
        self.output = bytearray()
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        self._drawn = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    @property
    def master(self):
        return self._master

    def hang_up(self):
        """As closing the window does, but with no SIGHUP, which a shell may or may not pass on."""
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), self._master)

    def type(self, text):
        data = text.encode()
        while data:  # In pieces, with reads between them, so that neither side waits on a full buffer.
            data = data[os.write(self._master, data[:512]) :]
            if data:
                self.read(0)

    def send(self, text):
        self.type(text)
        self.wait_for(text[-20:])
        self.type("\r")

    def read(self, seconds=0.05):
        try:
            data = os.read(self._master, 1 << 18) if select.select([self._master], [], [], seconds)[0] else b""
        except OSError:  # The program has ended.
            time.sleep(seconds)
            return b""
        self.output += data
        return data

    @property
    def screen(self):
        """Emulated only when asked for, since that costs more than the app's own drawing."""
        self._stream.feed(bytes(self.output[self._drawn :]))
        self._drawn = len(self.output)
        return "\n".join(self._screen.display)

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"It never came about. The screen:\n{self.screen}"
            self.read()

    def wait_for(self, text, seconds=60):
        self.wait_until(lambda: text in self.screen, seconds)

    def wait_for_exit(self):
        self.wait_until(lambda: self.process.poll() is not None)
        while self.read(0):
            pass
        return self.process.returncode

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._master)[3] & termios.ICANON
