#include <map>
#include <stdexcept>
#include <string>
#include <vector>

int main() {
    std::vector<int> numbers{11, 22, 33};
    std::string name = "ada";
    std::map<std::string, int> ages{{"grace", 85}};
    numbers.push_back(44); // mark: values
    if (numbers.size() > 3) {
        throw std::runtime_error("too many"); // mark: throw
    }
}
