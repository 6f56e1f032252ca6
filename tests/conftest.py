import os
import signal

os.environ["TANUL_CACHE"] = "off"  # tests force plans that the cache's keys know nothing of
signal.signal(
    signal.SIGINT, signal.default_int_handler
)  # a shell's `&` ignores it, but tests send it
