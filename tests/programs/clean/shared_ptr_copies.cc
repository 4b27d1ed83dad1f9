// Threads read through their own copies of a std::shared_ptr, and whichever drops the last copy
// destroys the object.
// expect: clean
#include <cassert>
#include <memory>
#include <string>
#include <thread>
#include <vector>

int main() {
    auto text = std::make_shared<std::string>(100, 'x');
    std::vector<std::thread> readers;
    for (int i = 0; i < 4; i++)
        readers.emplace_back([text]() mutable {
            for (int k = 0; k < 50; k++) {
                std::shared_ptr<std::string> copy = text;
                assert((*copy)[k] == 'x');
            }
            text.reset();
        });
    text.reset();
    for (auto &reader : readers)
        reader.join();
    return 0;
}
