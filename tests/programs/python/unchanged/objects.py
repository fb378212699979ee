import atexit


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        print("freed", self.name)


def fail(_held):
    raise KeyError


def main():
    local = Noisy("local")
    atexit.register(print, "atexit")  # mark: stop
    del local
    try:
        fail(Noisy("in a traceback"))
    except KeyError as error:
        print(vars(error))
    print("end")


kept = Noisy("global")
main()
