#include <cassert>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Point { int x; int y; };

int hits = 0;

int twice(int n) { return 2 * n; }

void work(Point *point) {
    hits += 1;
    point->y = 9; // mark: work
}

int main(int argc, char **argv) {
    std::vector<int> numbers{11, 22, 33}; // mark: entry
    std::string name = "ada";
    std::map<std::string, int> ages{{"grace", 85}};
    std::vector<int> huge(1000000, 7);
    Point point{1, 2};
    std::thread(work, &point).join(); // mark: values
    point.x = 5;
    assert(argc < 2); // mark: assert
    try {
        numbers.at(9); // mark: caught
    } catch (const std::exception &) {
    }
    throw std::runtime_error("too many"); // mark: throw
}
