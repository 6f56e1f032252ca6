import os

os.environ["TANUL_CACHE"] = "off"  # tests force plans that the cache's keys know nothing of
