"""Making sure that Ctrl-C stops a command.

Python raises KeyboardInterrupt in whatever code is running. A finaliser or a callback from C discards it, a library may
turn it into another error, and compiled code holds it back until it returns. So a thread also hears of the signal, and
ends the process if the exception has not. A results folder survives that, as it survives a kill.
"""

import os
import signal
import socket
import sys
import threading
import time
from typing import Any

STATUS = 130
_GRACE_SECONDS = 1
_SHOW_CURSOR = "\x1b[?25h\n"  # the progress bar hides it

pressed = threading.Event()
answered = threading.Event()  # the command has printed its message


def stop_on_ctrl_c(message: str) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # it is ignored, as in a background job
        return
    reader, writer = socket.socketpair()  # Windows takes only a socket here
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _report_unless_interrupted
    threading.Thread(target=_watch, args=[reader, message], daemon=True).start()


def _interrupt(*_: Any) -> None:
    if not pressed.is_set():  # a second one would break into the cleaning up
        pressed.set()
        raise KeyboardInterrupt


def _report_unless_interrupted(discarded: Any) -> None:
    if not pressed.is_set():
        sys.__unraisablehook__(discarded)


def _watch(reader: socket.socket, message: str) -> None:
    while signal.SIGINT not in reader.recv(64):
        pass
    time.sleep(_GRACE_SECONDS)
    try:
        if not answered.is_set():
            os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}{message}\n".encode())
    finally:
        os._exit(STATUS)
