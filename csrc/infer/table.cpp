#include "infer/table.h"

#include <algorithm>

namespace neuri::infer {

void Table::complete_guards() {
  for (size_t symbol = 0; symbol < symbol_count; ++symbol) {
    const Term& term = terms[symbol];
    const auto add = [&](std::string test, std::string opposite, auto holds) {
      Guard guard{term.text + test, term.text + opposite, Column(rows)};
      std::ranges::transform(term.values, guard.values.begin(), holds);
      guards.push_back(std::move(guard));
    };
    add(" < 0", " >= 0", [](int64_t value) { return value < 0; });
    for (const int64_t special : {0, 1, -1}) {
      const std::string number = std::to_string(special);
      add(" == " + number, " != " + number, [&](int64_t value) { return value == special; });
    }
  }
  std::erase_if(guards, [](const Guard& guard) {
    return std::ranges::adjacent_find(guard.values, std::not_equal_to()) == guard.values.end();
  });
  for (size_t i = 0, count = guards.size(); i < count; ++i) {
    Guard opposite = guards[i];
    std::swap(opposite.text, opposite.opposite);
    for (int64_t& value : opposite.values) value = !value;
    guards.push_back(std::move(opposite));
  }
}

}  // namespace neuri::infer
