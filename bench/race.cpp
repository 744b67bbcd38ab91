#include "race.hpp"

#include <algorithm>
#include <thread>

#include "check.hpp"

namespace bench {
namespace {

constexpr double shortest_turn = 2e-3;  // Thousands of times the clock's cost.
constexpr double long_call = 30e-3;     // Beyond this, cold caches and sleeping workers no longer show.
constexpr int fewest_rounds = 5;        // A median that survives two disturbed turns.
constexpr int most_rounds = 41;         // More no longer steadies the median.
constexpr double hopeless = 2;          // A peer this many times slower than another cannot turn out the best.
constexpr auto workers_asleep = std::chrono::milliseconds(3);  // Every library's workers spin for at most 1 ms.

struct runner {
  const side& entry;
  index calls = 1;
  std::vector<double> samples = {};
  bool retired = false;

  double time() const {
    return seconds_of([&] { entry.run(calls); }) / calls;
  }

  double fastest() const { return std::ranges::min(samples); }

  double median() {
    std::ranges::sort(samples);
    return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
  }

  // Another side has just run: wait for its workers to sleep, then wake this side's and reload its data.
  void take_turn(bool threaded, double call_seconds) {
    if (threaded) std::this_thread::sleep_for(workers_asleep);
    if (call_seconds < long_call) entry.run(std::max<index>(calls / 4, 1));
    double seconds = time();
    while (samples.empty() && seconds * calls < shortest_turn) {
      calls *= 2;
      seconds = time();
    }
    samples.push_back(seconds);
  }
};

// Stops timing peers whose long calls would eat the budget and never count.
void retire_hopeless(std::vector<runner>& runners) {
  const auto best = std::ranges::min_element(runners.begin() + 1, runners.end(), {}, &runner::fastest);
  for (auto peer = runners.begin() + 1; peer != runners.end(); ++peer)
    peer->retired = peer->fastest() > std::max(long_call, hopeless * best->fastest());
}

}  // namespace

std::vector<timing> race(problem& p, const std::vector<side>& sides, double budget) {
  checker check(p);
  std::vector<timing> timings;
  std::vector<runner> runners;
  for (const side& s : sides) {
    check.poison(s);
    const double first_call = runners.emplace_back(s).time();
    timings.push_back({s.name, s.kernel, first_call, check.verify(s)});
  }
  double spent = 0;
  for (int round = 0; round < fewest_rounds || (round < most_rounds && spent < budget); ++round) {
    for (std::size_t i = 0; i < runners.size(); ++i) {
      if (runners[i].retired) continue;
      spent += seconds_of([&] { runners[i].take_turn(p.threads > 1, timings[i].seconds); });
      timings[i].seconds = runners[i].median();
    }
    retire_hopeless(runners);
  }
  return timings;
}

}  // namespace bench
