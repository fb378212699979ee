#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Stock {
    std::vector<int> counts{4, 0, 9};
    std::map<int, int> prices;
    int size = 3;

    int take(int index) {
        if (counts[index] == 0) {
            throw std::runtime_error("sold out");
        }
        size -= 1;
        return counts[index] + prices[index]; // mark: take
    }
};

int careful(Stock &stock) {
    int got = 0;
    try {
        got = stock.take(1);
    } catch (const std::exception &error) {
        got = -1;
    }
    return got;
}

int main() {
    Stock stock;
    stock.take(0);
    careful(stock);
    return stock.take(1);
}
