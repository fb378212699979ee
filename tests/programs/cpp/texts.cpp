#include <string>
#include <vector>

int main() {
    std::string gaps = "a\nb  c\t\"q\"", nul("a\0b", 3);
    std::vector<std::string> names{"0x007 std::Foo"};
    return gaps.size() + nul.size() + names.size(); // mark: texts
}
