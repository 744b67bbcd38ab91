// The tables on standard output, the progress line on standard error, and the CSV file.
#pragma once

#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "families.hpp"
#include "machine.hpp"
#include "race.hpp"

namespace bench {

class report {
 public:
  report(const settings& s, index total_cases);

  void begin_family(const family& f, int threads, const peak& limit);
  void begin_case(const shape& extents);

  /// The first timing is brg's; there is none if brg's side cannot run the shape.
  void end_case(const shape& extents, const std::vector<timing>& timings);
  void end_family();

  /// Repeats the families' last lines, and returns whether every result was right.
  bool finish() const;

 private:
  struct outcome {
    double ratio;
    std::string shape;
  };

  void print_side(const timing& t, double operations) const;
  void write_csv(const shape& extents, const timing& t, double ours);

  const settings& settings_;
  std::ofstream csv_;
  index total_cases_, begun_cases_ = 0, faults_ = 0;
  std::vector<std::string> summaries_;

  // The family in progress.
  const family* family_ = nullptr;
  int threads_ = 0;
  peak peak_;
  std::vector<double> rates_;
  std::vector<outcome> outcomes_;
  std::set<std::string> best_peers_;
};

}  // namespace bench
