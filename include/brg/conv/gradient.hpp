// The gradients of a filter and a bias. For each group, the filter's is a GEMM whose K is the pixels: dy transposed,
// times the windows of x, which are gathered a block at a time. Narrow groups take the channel-wise loop.
#pragma once

#include <brg/conv/forward.hpp>

namespace brg::detail::inline BRG_ABI {

/// The windows of x as B: a row for each pixel, and a column for each tap and channel.
class window_columns final : public column_source {
 public:
  explicit window_columns(const pixel_reader& reader) : reader_(reader) {}

  matrix fetch(range rows, range columns, std::byte* room) const override {
    const index stride = round_up(reader_.x().bytes(columns.size), cache_line);
    reader_.pad(columns, room);
    reader_.gather(rows, columns, room, room + stride, stride);
    return {room + stride, reader_.x().type, 0, stride / reader_.x().bytes(1), 1};
  }

 private:
  const pixel_reader& reader_;
};

class gradient_job {
 public:
  gradient_job(const geometry& g, const tensor& x, const tensor& dy, std::span<const index> f, const settings& s)
      : x_(x),
        dy_(dy),
        s_(s),
        sweep_(forward_sweep(g, x, spatial(f), dy)),
        shape_{g.groups, f.back(), f[0] / g.groups},
        terms_(sweep_.taps() * shape_.inputs) {}

  bool is_narrow() const {
    return shape_.groups > 1 && shape_.outputs < 16 && shape_.inputs <= 16 && terms_ <= max_channel_terms &&
           sweep_.pixels() > 0 && !x_.empty();
  }
  index terms() const { return terms_; }

  /// `out` is the gradient as a matrix: a row for each output channel, and a column for each tap and input channel.
  conv_report run_dense(const output& out, const method& how) const {
    // K is as many of the last extents of dy as are evenly spaced, and the others make the batch.
    const auto& [d, h, w] = sweep_.axes;
    const std::array<std::array<index, 2>, 4> nest{{{dy_.extents[0], dy_.strides[0]},
                                                    {d.outputs, pitch_of(dy_, 0)},
                                                    {h.outputs, pitch_of(dy_, 1)},
                                                    {w.outputs, pitch_of(dy_, 2)}}};
    std::array<index, 2> k{1, 0};
    int outer = 4;
    for (; outer > 0 && merged_stride({nest[outer - 1], k}); --outer)
      k = {k[0] * nest[outer - 1][0], merged_stride({nest[outer - 1], k}).value_or(0)};
    const index count = k[0] == 0 ? 0 : sweep_.pixels() / k[0];
    short_list offsets(count);
    for (index i = 0; i < count; ++i) {
      offsets.data()[i] = 0;
      for (index rest = i, level = outer - 1; level >= 0; rest /= nest[level--][0])
        offsets.data()[i] += rest % nest[level][0] * nest[level][1];
    }
    const auto with_product = [&](index group, const auto& use) {
      matrix x = by_image(x_), dy = by_image(dy_);
      x.offset += group * shape_.inputs * x.column;
      const pixel_reader reader(sweep_, x, {}, shape_.inputs, s_.simd);
      const window_columns windows(reader);
      product p;
      p.m = shape_.outputs, p.n = terms_, p.k = k[0], p.count = count;
      p.a.values = {
          {dy.data, dy.type, dy.from(0, group * p.m).offset, dy.column, k[1]}, 1, 1, bytes_of(offsets.data())};
      p.b.values = {{nullptr, x.type}};
      p.how = &how, p.columns = &windows, p.out = &out;
      p.origin.at[0] = group * p.m;
      p.c = out.c().values.plane(p.origin);
      p.c.offset += group * p.m * p.c.row;
      return use(p);
    };
    const schedule work = run_products(shape_.groups, with_product, s_, run_task<float>);
    return {work.how.kernel->isa, work.how.kernel, "windows", work.shares};
  }

  /// Each task sums a slab of channels over a band of lines, and the bands' sums are then added in order. The bands
  /// depend on the shape alone, so the order is the same on any number of threads.
  conv_report run_narrow(const output& out, pixel_loader load_x) const {
    const channel_plan how(sweep_, shape_, 4);
    const channel_input input{by_image(x_), {}, {}, load_x};
    const index all = shape_.output_channels(), width = sweep_.axes[2].outputs, lines = sweep_.pixels() / width;
    const index band_size = round_up(all, channel_block) * terms_;
    const index bands =
        least(ceil_div(enough_tasks, ceil_div(all, channel_block)), most(scratch_bytes / 8 / band_size, 1));
    // A band converts the lines around it too, which must not show.
    const index band = even_part(lines, most(ceil_div(lines, bands), 4 * sweep_.axes[1].taps), 1);
    const double cycles = static_cast<double>(sweep_.pixels()) * static_cast<double>(all * (terms_ + 8)) / 16;
    division shares{ceil_div(lines, band), all, 1, channel_block, 1, threads_for(s_, cycles)};
    // Setting up each line takes about as long as summing half a block of its channels.
    divide(shares, {0, 0, channel_block / 2.0}, how.channels);
    const temporary partial(shares.count * band_size * 4);
    auto* sums = reinterpret_cast<float*>(partial.data());
    parallel(s_, static_cast<int>(shares.threads), shares.tasks(),
             how.bytes + (how.width * channel_block + how.channels * terms_) * 4, [&](index item, std::byte* scratch) {
               const box own = shares[item];
               sum_band(how, input, own.rows, part_of(lines, band, own.number),
                        sums + own.number * band_size + own.rows.begin * terms_, scratch);
             });
    parallel(s_, threads_for(s_, static_cast<double>(shares.count * band_size) / 2), ceil_div(all, channel_block),
             channel_block * terms_ * 4, [&](index block, std::byte* scratch) {
               const range channels = part_of(all, channel_block, block);
               float* total = sums + channels.begin * terms_;
               for (index i = 1; i < shares.count; ++i)
                 for (index term = 0; term < terms_; ++term) {
                   float next[channel_block];
                   std::copy_n(total + i * band_size + term * channel_block, channel_block, next);
                   for (index c = 0; c < channel_block; ++c) total[term * channel_block + c] += next[c];
                 }
               const site where{{channels.begin}};
               copy_elements<u32>(s_.simd, {bytes_of(total), 0, 1, channel_block}, {scratch, 0, terms_, 1},
                                  channels.size, terms_);
               out.finish(s_.simd, {scratch, terms_, channels.size, terms_, &where, 0, {}, {}}, 0, false);
             });
    return {family_name(s_.simd), nullptr, "channels", shares};
  }

  /// Sums each channel of dy: a few pixels at a time, and those sums in f64.
  void sum_bias(const tensor& db) const {
    constexpr index width = 64, height = 32;
    const index all = shape_.output_channels();
    parallel(s_, threads_for(s_, static_cast<double>(sweep_.pixels()) * static_cast<double>(all) / 4),
             ceil_div(all, width), 0, [&](index slab, std::byte* /*scratch*/) {
               const range channels = part_of(all, width, slab);
               float held[height][width] = {};
               double totals[width] = {};
               if (sweep_.pixels() > 0)
                 for_each_line(sweep_, {0, sweep_.pixels()}, [&](const line_part& part) {
                   const window w =
                       window_at(dy_, site_of(sweep_, dy_.rank, part, channels.begin), part.w.size, channels.size);
                   for (index first = 0; first < w.rows.size; first += height) {
                     const index rows = least(height, w.rows.size - first);
                     read(s_.simd, w.of, {first, rows}, w.columns, held[0], width);
                     float sums[width] = {};
                     for (index r = 0; r < rows; ++r)
                       for (index c = 0; c < width; ++c) sums[c] += held[r][c];
                     for (index c = 0; c < width; ++c) totals[c] += sums[c];
                   }
                 });
               for (index c = 0; c < width; ++c) held[0][c] = static_cast<float>(totals[c]);
               write(s_.simd, {db.data, db.type, db.offset, 0, db.strides[0]}, {0, 1}, channels, held[0], 0);
             });
  }

 private:
  /// One for each thread of a large machine.
  static constexpr index enough_tasks = 256;

  /// `result` is by block of channels, term and lane. It is written once, since other threads write beside it.
  void sum_band(const channel_plan& how, const channel_input& input, range channels, range lines, float* result,
                std::byte* scratch) const {
    const index width = sweep_.axes[2].outputs;
    auto* errors = reinterpret_cast<float*>(scratch + how.bytes);
    float* sums = errors + how.width * channel_block;
    const index size = round_up(channels.size, channel_block) * terms_;
    std::fill_n(sums, size, 0.0F);
    std::fill_n(errors, how.width * channel_block, 0.0F);
    for (index first = 0; first < width; first += how.width) {
      const range columns{first, least(how.width, width - first)};
      line_cache<float> cache(how, sweep_, shape_, input, s_.simd, columns, channels, scratch);
      index image = -1;
      for_each_line(sweep_, {lines.begin * width, lines.size * width}, [&](line_part part) {
        if (std::exchange(image, part.image) != part.image) cache.start_image(image);
        part.w = columns;
        channel_call<float> call{cache.inputs_for(part.d, part.h), 0, errors, terms_, columns.size, 0, {}, nullptr, 0};
        for (index c = 0; c < channels.size; c += channel_block) {
          cache.aim(call, c / channel_block, part.d, part.h);
          const window w =
              window_at(dy_, site_of(sweep_, dy_.rank, part, channels.begin + c), columns.size, call.channels);
          read(s_.simd, w.of, w.rows, w.columns, errors, channel_block);
          call.out.first = bytes_of(sums + c * terms_);
          vectorised<channel_gradient_loop>(s_.simd, call);
        }
      });
    }
    std::copy_n(sums, size, result);
  }

  const tensor &x_, &dy_;
  const settings& s_;
  sweep sweep_;
  channel_shape shape_;
  index terms_;
};

/// `steps` has the epilogue for `df`. `db` may be absent.
inline conv_report run_gradient(const geometry& g, const tensor& x, const tensor& dy, const output& steps,
                                const tensor& db, const method& how, pixel_loader load_x, const settings& s) {
  const call_log log(s);
  const tensor& df = steps.c().values;
  check_conv_shapes(g, x, df.shape(), dy, false);
  if (db && db.extents[0] != df.extents[0])
    fail({"db has ", db.extents[0], " elements, but the filter ", df.shape(), " has ", df.extents[0],
          " output channels"});
  if (db) check_distinct("db", db);
  for (const auto& [out, name] : {std::pair{&df, "df"}, {&db, "db"}}) {
    check_apart(name, *out, "x", x);
    check_apart(name, *out, "dy", dy);
  }
  check_apart("db", db, "df", df);
  const gradient_job job(g, x, dy, df.shape(), s);
  conv_report report{family_name(s.simd)};
  if (!df.empty()) {
    // The gradient is computed in place if it is a matrix and has no epilogue, and else in a dense copy.
    const int last = df.rank - 1;
    const auto nest = [&](int d) { return std::array{d < 1 ? 1 : df.extents[d], d < 1 ? 0 : df.strides[d]}; };
    const std::optional<index> even = steps.has_steps(0) || steps.c().is_quantized()
                                          ? std::nullopt
                                          : merged_stride({nest(last - 3), nest(last - 2), nest(last - 1), nest(last)});
    std::optional<temporary> copy;
    operand flat{
        {df.data, df.type, df.offset, 2, {df.extents[0], job.terms()}, {df.strides[0], even.value_or(1)}}, {}, {}, {}};
    if (!even)
      flat.values = {copy.emplace(df.extents[0] * job.terms() * 4).data(),
                     codec_of<float>(),
                     0,
                     2,
                     flat.values.extents,
                     {job.terms(), 1}};
    const step_list<float, 0> none(epilogue<>{}, flat.values.shape());
    const output out(c_names, flat, none, false);
    report = job.is_narrow() ? job.run_narrow(out, load_x) : job.run_dense(out, how);
    const index plane = df.extents[last - 1] * df.extents[last];
    if (!even)
      parallel(s, report.threads(), df.extents[0], 0, [&](index channel, std::byte* /*scratch*/) {
        for (index i = channel * job.terms() / plane; i < (channel + 1) * job.terms() / plane; ++i) {
          site where{{}, last - 1, last};
          unravel(i, df.extents, last - 1, where.at);
          steps.finish(s.simd,
                       {copy->data() + i * plane * 4,
                        df.extents[last],
                        df.extents[last - 1],
                        df.extents[last],
                        &where,
                        0,
                        {},
                        {}},
                       0, false);
        }
      });
  }
  if (db) job.sum_bias(db);
  if (log) log.print("conv_backward_weights", {&x, &dy, &df}, report.isa, report.name(), report.threads());
  return report;
}

}  // namespace brg::detail::inline BRG_ABI
