import multiprocessing
import subprocess
import sys


def work(who):
    greeting = "hello " + who  # mark: work
    print(greeting)


if __name__ == "__main__":
    how = sys.argv[1]
    if how == "child":
        work("child")
    elif how == "subprocess":
        subprocess.run([sys.executable, __file__, "child"], check=True)
    elif how == "code":
        subprocess.run([sys.executable, "-c", "import family; family.work('child')"], check=True)
    elif how == "module":
        subprocess.run([sys.executable, "-m", "family", "child"], check=True)
    else:
        with multiprocessing.get_context(how).Pool(1) as pool:
            pool.map(work, ["child"])
            pool.close()
            pool.join()
    if how != "child":
        print("parent done")
