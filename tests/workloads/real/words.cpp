// Gives a compiler templates to expand and code to optimise. -DWIDTH=N varies them.
#include <algorithm>
#include <array>
#include <iostream>
#include <map>
#include <sstream>
#include <unordered_map>
#include <vector>

int main()
{
    std::unordered_map<std::string, std::vector<std::array<int, WIDTH>>> seen;
    for (std::string word; std::cin >> word;)
        seen[word].push_back({int(word.size())});
    std::multimap<size_t, std::string> ranked;
    for (auto &[word, places] : seen) {
        std::stable_sort(places.begin(), places.end());
        ranked.emplace(places.size(), word);
    }
    std::ostringstream text;
    for (const auto &[count, word] : ranked)
        text << count << ' ' << word << '\n';
    std::cout << text.str();
}
