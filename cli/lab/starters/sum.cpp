#include <iostream>

int main() {
    int last = 0;
    if (!(std::cin >> last)) return 1;
    long long sum = 0;
    for (int number = 1; number <= last; number++)
        for (int rest = number; rest > 0; rest /= 10) sum += rest % 10;
    std::cout << sum << '\n';
}
