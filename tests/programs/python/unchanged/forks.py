import os

code = 3  # mark: stop
child = os.fork()
if not child:
    os._exit(code)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
