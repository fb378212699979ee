#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

enum class State { Idle, Busy };
struct Address { std::string city; int zip; };
struct User {
  std::string name;
  Address home;
  std::vector<int> scores;
  State state;
  int age;
  int twice() const { return 2 * age; }
};

int visit(const std::string &name, int round) {
  return round + name.size();  // mark: visit
}

int main() {
  std::string word = "apple", same = "apple", blank, essay(300, 'x');
  std::string_view view = word;
  const char *raw = "apple";
  std::vector<int> numbers{11, 22, 33}, none, many(40, 7);
  std::array<int, 2> pair{4, 5};
  std::deque<double> queue{1.5, 2.5};
  std::map<std::string, int> ages{{"ada", 36}, {"grace", 85}};
  std::unordered_map<int, std::string> names{{1, "one"}};
  std::set<int> seen{3, 5};
  User ada{"ada", {"London", 1815}, {1, 2}, State::Busy, 36};
  std::vector<User> users{ada};
  auto owned = std::make_unique<User>(ada);
  auto shared = std::make_shared<User>(ada);
  std::unique_ptr<User> nobody;
  std::optional<int> some = 5, nothing;
  int i = 1, total = ada.twice() + ages["ada"];
  for (const char *name : {"a", "b", "a"}) total += visit(name, i++);  // mark: ready
  return total == 0;
}
