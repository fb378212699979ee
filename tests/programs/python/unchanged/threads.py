import os
import threading

worker = threading.Thread()
worker.start()
worker.join()
descriptor = os.open(os.devnull, os.O_RDONLY)  # mark: stop
count = len(threading._active)
print(worker.name, count, descriptor, [name for name in vars(worker) if "pydev" in name or "info" in name])
