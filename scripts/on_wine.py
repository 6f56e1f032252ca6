"""Run the demo and the tests with Python for Windows, from Linux on x86-64. See --help."""

import shlex
import shutil

from emulation import MICROMAMBA, Machine, main
from environment import run

COMPILER = "x86_64-w64-mingw32-gcc"
# Libraries written in Rust, such as Polars, take random bytes from a DLL that Wine 8 lacks.
BCRYPTPRIMITIVES = """
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return RtlGenRandom(data, size);
}
"""


class Windows(Machine):
    """Python for Windows, under Wine. It needs micromamba, Wine and MinGW's C compiler."""

    name = "wine"
    needs = MICROMAMBA | {
        "wine": "apt install wine wine64",
        COMPILER: "apt install gcc-mingw-w64-x86-64-win32",
    }
    conda_platform = "win-64"
    wheel_platform = "x86_64-pc-windows-msvc"
    site_packages = "Lib/site-packages"

    def prepare(self) -> None:
        source = self.home / "bcryptprimitives.c"
        source.write_text(BCRYPTPRIMITIVES)
        run(COMPILER, "-shared", source, "-o", self.prefix / "bcryptprimitives.dll")
        # micromamba leaves pip in a `lib` beside `Lib`, and to Wine they are the same name.
        shutil.rmtree(self.prefix / "lib", ignore_errors=True)
        # It calls a function that Wine 8 lacks, and the module `platform` can do without it.
        (self.prefix / "DLLs" / "_wmi.pyd").unlink()
        run("env", *self.settings(), "wine", "winecfg", "-v", "win10")

    def settings(self) -> list[str]:
        return [
            f"WINEPREFIX={self.home / 'drive'}",
            "WINEDEBUG=-all",
            # NumPy needs Microsoft's C library, which comes with Python. Mono and Gecko are off.
            "WINEDLLOVERRIDES=ucrtbase=n,b;mscoree,mshtml=",
        ]

    def launcher(self) -> str:
        python = shlex.join(["env", *self.settings(), "wine", str(self.prefix / "python.exe")])
        # Python cannot open a Linux file or terminal as a standard stream, so each is a pipe.
        return f'set -o pipefail\ntrue | {python} "$@" 2>&1 | cat'


if __name__ == "__main__":
    main(Windows())
