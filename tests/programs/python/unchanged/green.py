import importlib
import sys
import warnings

warnings.simplefilter("ignore")
library = importlib.import_module(sys.argv[1])
if sys.argv[1] == "gevent":
    importlib.import_module("gevent.monkey").patch_all()
else:
    library.monkey_patch()
time = importlib.import_module("time")


def job(n):
    time.sleep(0.01)  # mark: sleep
    square = n * n
    return square


jobs = [library.spawn(job, n) for n in (2, 3)]
print([each.get() if sys.argv[1] == "gevent" else each.wait() for each in jobs])
