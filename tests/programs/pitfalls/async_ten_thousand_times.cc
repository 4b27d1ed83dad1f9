// Ten thousand threads live one after another, each ordered by its future.
// expect: clean
#include <future>

int main() {
    long total = 0;
    for (int i = 0; i < 10000; i++)
        std::async(std::launch::async, [&total] { total++; }).get();
    return total != 10000;
}
