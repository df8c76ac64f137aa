// Streams, files, exceptions and threads. Its output is the same with g++.
#include <bits/stdc++.h>

#include <filesystem>

struct Noisy {
    ~Noisy() { std::cout << "unwound\n"; }
};

static void fail(int depth) {
    Noisy noisy;
    if (depth == 0) {
        throw std::out_of_range("too deep");
    }
    fail(depth - 1);
}

int main() {
    std::filesystem::create_directories("tmp/inner");
    std::ofstream("tmp/inner/numbers") << 12 << ' ' << std::setprecision(4) << 3.14159 << '\n';
    std::filesystem::copy_file("tmp/inner/numbers", "tmp/copy");
    int whole = 0;
    double fraction = 0;
    std::ifstream(std::filesystem::absolute("tmp/copy")) >> whole >> fraction;
    std::cout << whole << ' ' << fraction << ' ' << std::filesystem::remove_all("tmp") << '\n';
    thread_local Noisy at_exit;
    std::thread([] { thread_local Noisy at_thread_end; }).join();
    try {
        fail(1);
    } catch (const std::logic_error &error) {
        std::cout << error.what() << '\n';
    }
    auto later = std::async(std::launch::async, [] {
        thread_local std::string word = "not a number";
        return std::stoi(word);
    });
    try {
        std::cout << later.get();
    } catch (const std::invalid_argument &) {
        std::cout << "caught from a thread " << std::mt19937(1)() << std::endl;
    }
}
