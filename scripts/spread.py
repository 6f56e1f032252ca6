"""A pytest plugin whose `--every N` keeps one test in N, as an emulator is slow."""


def pytest_addoption(parser):
    parser.addoption("--every", type=int, default=1, metavar="N", help="run one test in N")


def pytest_collection_modifyitems(config, items):
    every = config.getoption("every")
    config.hook.pytest_deselected(items=[item for i, item in enumerate(items) if i % every])
    items[:] = items[::every]
