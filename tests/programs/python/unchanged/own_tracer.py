import sys

lines = []


def trace(frame, event, _argument):
    if frame.f_code.co_name == "work":
        lines.append((event, frame.f_lineno))
    return trace


def work():
    n = 1  # mark: stop
    n += 1
    return n


before = sys.gettrace()
sys.settrace(trace)
work()
print(before, sys.gettrace() is trace, lines)
