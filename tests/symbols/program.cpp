// Spends half a second in a template's method, and holds much inlined library code.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <vector>

namespace shapes
{
namespace
{
struct Counter {
    __attribute__((always_inline)) static void step(volatile long &total)
    {
        for (int i = 0; i < 100000; i++)
            total = total + i;
    }
};
} // namespace

template <typename T, int N> struct Grid {
    __attribute__((noinline)) void fill(T seed)
    {
        volatile long total = seed;
        while (std::clock() < CLOCKS_PER_SEC / 2)
            Counter::step(total);
    }
};
} // namespace shapes

int main(int argc, char **argv)
{
    std::vector<std::string> words(argv, argv + argc);
    std::map<std::string, int> counts;

    std::sort(words.begin(), words.end());
    for (const auto &word : words)
        counts[word]++;
    std::clock_t start = std::clock();
    shapes::Grid<long, 3>().fill(static_cast<long>(counts.size()));
    std::printf("time hot %ld\n", (std::clock() - start) * (1000000000 / CLOCKS_PER_SEC));
}
