"""`tanul export`."""


def export() -> None:
    pass
