"""Run the demo and the tests as Linux on 64-bit Arm, from any Linux. See --help."""

from shlex import quote

from emulation import MICROMAMBA, PYTHON, Machine, main


class Arm(Machine):
    """Linux on 64-bit Arm, under QEMU. It needs micromamba and qemu-user."""

    name = "arm"
    needs = MICROMAMBA | {"qemu-aarch64": "apt install qemu-user"}
    conda_platform = "linux-aarch64"
    conda_packages = ("libstdcxx", "sysroot_linux-aarch64=2.28")  # the C++ and C libraries
    wheel_platform = "aarch64-manylinux_2_28"
    site_packages = f"lib/python{PYTHON}/site-packages"
    training_options = "--effort quick"  # QEMU works out each float in software

    def launcher(self) -> str:
        system = self.prefix / "aarch64-conda-linux-gnu" / "sysroot"
        # `-0` makes this launcher `sys.executable`, so that child processes are emulated too.
        return (
            f"export PYTHONHOME={quote(str(self.prefix))}\n"
            f'exec qemu-aarch64 -cpu neoverse-n1 -L {quote(str(system))} -0 "$0" '
            '-E "LD_LIBRARY_PATH=$PYTHONHOME/lib" "$PYTHONHOME/bin/python" "$@"'
        )


if __name__ == "__main__":
    main(Arm())
