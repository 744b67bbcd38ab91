// A ResNet-50 forward pass with generated weights, and with bias, residual and ReLU fused into each convolution. It
// runs in f32, bf16 and int8; the f32 pass gives the others their reference, and int8 the range of each activation.
#include <brg/conv.hpp>
#include <brg/convert.hpp>
#include <brg/quantize.hpp>
#include <cstdio>

#include "common.hpp"

namespace example {

/// Layer `i` makes activation `i + 1`; activation 0 is the image.
struct layer {
  enum { conv, max_pool, average_pool } kind;
  index input, residual, channels, kernel, stride;
  bool relu;
  index side = 0;
  std::vector<float> filter = {}, bias = {};
};

class network {
 public:
  std::vector<layer> layers;

  network() {
    index x = add({layer::max_pool, add({layer::conv, 0, -1, 64, 7, 2, true}), -1, 64, 3, 2, true});
    for (const auto& [blocks, width] : {std::pair<index, index>{3, 64}, {4, 128}, {6, 256}, {3, 512}})
      for (index b = 0; b < blocks; ++b) {
        const index stride = b == 0 && width > 64 ? 2 : 1;
        const index skip = b == 0 ? add({layer::conv, x, -1, 4 * width, 1, stride, false}) : x;
        const index middle =
            add({layer::conv, add({layer::conv, x, -1, width, 1, 1, true}), -1, width, 3, stride, true});
        x = add({layer::conv, middle, skip, 4 * width, 1, 1, true});
      }
    add({layer::conv, add({layer::average_pool, x, -1, 2048, 7, 7, true}), -1, 1000, 1, 1, false});
  }

  index side(index activation) const { return activation == 0 ? 224 : layers[activation - 1].side; }
  index channels(index activation) const { return activation == 0 ? 3 : layers[activation - 1].channels; }

 private:
  index add(layer l) {
    l.side = (side(l.input) - 1) / l.stride + 1;
    const index inputs = l.kernel * l.kernel * channels(l.input);
    // Sized to keep the activations steady, with each block adding a little to its residual.
    const float bound = std::sqrt((l.residual >= 0 ? 0.5F : l.relu ? 6.0F : 3.0F) / static_cast<float>(inputs));
    if (l.kind == layer::conv)
      l.filter = uniform(l.channels * inputs, -bound, bound), l.bias = uniform(l.channels, -0.1F, 0.1F);
    layers.push_back(std::move(l));
    return std::ssize(layers);
  }
};

/// The activations of one pass. `ranges` has the least and greatest value of each, and is read for uint8_t only.
template <brg::element T> class pass {
 public:
  std::vector<double> seconds;

  pass(const network& net, const std::vector<float>& image,
       const std::vector<std::ranges::minmax_result<float>>& ranges)
      : net_(net), ranges_(ranges) {
    for (index i = 0; i <= std::ssize(net.layers); ++i)
      values_.emplace_back(net.side(i) * net.side(i) * net.channels(i));
    brg::convert(brg::view(image.data(), codes(0).extents()), real(0));
    for (index i = 0; i < std::ssize(net.layers); ++i) {
      const layer& l = net.layers[i];
      seconds.push_back(l.kind == layer::conv ? convolve(l, i + 1) : seconds_for([&] { pool(l, i + 1); }, 0));
    }
  }

  std::vector<float> as_floats(index i) {
    std::vector<float> floats(values_[i].size());
    brg::convert(real(i), brg::view(floats.data(), codes(i).extents()));
    return floats;
  }

 private:
  brg::view<T, 4> codes(index i) { return {values_[i].data(), {1, net_.side(i), net_.side(i), net_.channels(i)}}; }
  auto real(index i) {
    if constexpr (std::integral<T>) {
      const float low = std::min(ranges_[i].min, 0.0F), step = (ranges_[i].max - low) / 255;
      return brg::quantized(codes(i), step, std::lround(-low / step));
    } else {
      return codes(i);
    }
  }

  brg::packed<T> pack(brg::view<const float, 4> filter, const brg::conv_geometry<2>& g) const {
    if constexpr (std::integral<T>) {
      const brg::group per_output{1, filter.extent(1), filter.extent(2), filter.extent(3)};
      return brg::pack<T>(brg::quantize<std::int8_t>(filter, per_output).view(), g);
    } else {
      std::vector<T> narrow(filter.extent(0) * filter.stride(0));
      brg::convert(filter, brg::view(narrow.data(), filter.extents()));
      return brg::pack<T>(brg::view(narrow.data(), filter.extents()), g);
    }
  }

  double convolve(const layer& l, index out) {
    const index pad = l.kernel / 2;
    const brg::conv_geometry<2> g{.stride = {l.stride, l.stride}, .pad_begin = {pad, pad}, .pad_end = {pad, pad}};
    const brg::packed<T> filter = pack({l.filter.data(), {l.channels, l.kernel, l.kernel, net_.channels(l.input)}}, g);
    const auto time = [&](const auto& steps) {
      return seconds_for([&] { brg::conv(real(l.input), filter, real(out), g, steps); }, 0);
    };
    const auto bias = brg::bias(l.bias.data());
    if (l.residual < 0) return l.relu ? time(bias | brg::relu()) : time(bias);
    if constexpr (std::integral<T>) {
      const auto skip = real(l.residual);
      return time(bias | brg::add(skip.values, skip.scales) | brg::add(-skip.scales * static_cast<float>(skip.zeros)) |
                  brg::relu());
    } else {
      return time(bias | brg::add(codes(l.residual)) | brg::relu());
    }
  }

  /// One element-wise pass for each position in the window. Inputs are never negative, so the result starts at 0.
  void pool(const layer& l, index out) {
    const std::vector<float> in = as_floats(l.input);
    std::vector<float> result(values_[out].size());
    const index side = net_.side(l.input), c = l.channels, pad = l.kind == layer::max_pool ? 1 : 0;
    for (index tap = 0; tap < l.kernel * l.kernel; ++tap) {
      const index down = tap / l.kernel - pad, across = tap % l.kernel - pad, top = down < 0 ? 1 : 0,
                  left = across < 0 ? 1 : 0;
      const auto to =
          brg::view(result.data(), {l.side, l.side, c}).slice({top, left, 0}, {l.side - top, l.side - left, c});
      const brg::view from(in.data() + ((top * l.stride + down) * side + left * l.stride + across) * c, to.extents(),
                           std::array{l.stride * side * c, l.stride * c, index{1}});
      if (l.kind == layer::max_pool) brg::convert(from, to, brg::max(to));
      else brg::convert(from, to, brg::scale(1.0 / static_cast<double>(l.kernel * l.kernel)) | brg::accumulate());
    }
    brg::convert(brg::view(result.data(), codes(out).extents()), real(out));
  }

  const network& net_;
  const std::vector<std::ranges::minmax_result<float>>& ranges_;
  std::vector<std::vector<T>> values_;
};

void run() {
  const network net;
  const index count = std::ssize(net.layers);
  const std::vector<float> image = uniform(224 * 224 * 3);
  std::vector<std::ranges::minmax_result<float>> ranges;
  pass<float> f32(net, image, ranges);
  for (index i = 0; i <= count; ++i) ranges.push_back(std::ranges::minmax(f32.as_floats(i)));
  pass<brg::bf16> bf16(net, image, ranges);
  pass<std::uint8_t> int8(net, image, ranges);

  std::printf("layer                                  f32 ms  bf16 ms  int8 ms   error: bf16     int8\n");
  std::array<double, 3> totals{};
  for (index i = 0; i < count; ++i) {
    const layer& l = net.layers[i];
    const std::array times{f32.seconds[i] * 1e3, bf16.seconds[i] * 1e3, int8.seconds[i] * 1e3};
    const std::vector<float> exact = f32.as_floats(i + 1);
    std::printf("%s %tdx%td/%td %4td -> %4td at %3td x %-3td %8.3f %8.3f %8.3f       %.1e  %.1e\n",
                l.kind == layer::conv ? "conv" : "pool", l.kernel, l.kernel, l.stride, net.channels(l.input),
                l.channels, l.side, l.side, times[0], times[1], times[2], relative_error(bf16.as_floats(i + 1), exact),
                relative_error(int8.as_floats(i + 1), exact));
    for (std::size_t t = 0; t < totals.size(); ++t) totals[t] += times[t];
  }
  std::printf("%-36s %8.3f %8.3f %8.3f\n", "total", totals[0], totals[1], totals[2]);
}

}  // namespace example

int main() { example::run(); }
