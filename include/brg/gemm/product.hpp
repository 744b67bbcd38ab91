// The unit of work that every operation is made of: one C = epilogue(sum of A_i * B_i), with its types erased.
#pragma once

#include <brg/epilogue/output.hpp>
#include <brg/kernel/kernel.hpp>

namespace brg::detail {

/// The matrices of a batch. Number `i` lies `step` elements further for each `group` of them; or for each unit of
/// entry `i` of a list of offsets; or at entry `i` of a list of pointers.
struct stack : matrix {
  index step = 0;
  index group = 1;
  const std::byte* list = nullptr;
  bool pointers = false;

  BRG_INLINE matrix operator[](index i) const {
    matrix one = *this;
    if (pointers) {
      std::memcpy(&one.data, list + i * size_of<index>, sizeof one.data);
      return one;
    }
    if (list != nullptr) std::memcpy(&i, list + i * size_of<index>, sizeof i);
    one.offset += (group == 1 ? i : i / group) * step;
    return one;
  }

  /// Where element (r, c) is in the matrices from number `first` on.
  BRG_INLINE addresses addresses_of(index first, index r, index c) const {
    addresses all{pointers ? 0 : reinterpret_cast<std::uintptr_t>(data),
                  list == nullptr ? list : list + first * size_of<index>, pointers ? 1 : bytes(step)};
    all.advance(bytes(from(r, c).offset + (list == nullptr ? first * step : 0)));
    return all;
  }

  BRG_INLINE stack transposed() const { return {matrix::transposed(), step, group, list, pointers}; }
};

/// An operand as the driver takes it. Parts that are absent have no type.
struct factor {
  stack values, scale, zero, sums;
  bool zero_is_offset = false;
  /// For a packed B, the bytes between its panels; `values` then only says where each matrix starts.
  index panel = 0;
};

/// The caller's list of integers, of whatever type.
struct index_list {
  const void* data = nullptr;
  index (*get)(const void*, index) = nullptr;
  index first = 0;

  BRG_INLINE explicit operator bool() const { return get != nullptr; }
  BRG_INLINE index operator[](index i) const { return get(data, first + i); }
};

/// Which coordinates of the output each row of a product has. A row's number is split over the `dims` extents that end
/// at the row extent of the origin, each with a count and a step; or it is looked up in `list`.
struct row_map {
  int dims = 1;
  std::array<index, 4> counts{};
  std::array<index, 4> steps{};
  index_list list;
};

inline namespace BRG_ABI {

struct plan;
struct product;

/// A block along K: a range of each of some matrices of the batch.
struct k_block {
  range batch;
  range k;
};

/// Supplies the rows of A where they are not evenly spaced: a convolution's pixels.
class row_source {
 public:
  /// The block in the kernel's type, using the plan's room for A in `scratch`.
  virtual a_rows fetch(const plan& how, const product& of, range rows, const k_block& block,
                       std::byte* scratch) const = 0;

  /// It copies the rows for every kernel, and never just points to them.
  bool copies;

 protected:
  explicit row_source(bool always_copies) : copies(always_copies) {}
  ~row_source() = default;
};

/// Supplies B where it is no matrix in memory.
class column_source {
 public:
  /// A block of B's own type. `rows` count through the whole batch. `room` holds one row more, in whole cache lines.
  virtual matrix fetch(range rows, range columns, std::byte* room) const = 0;

 protected:
  ~column_source() = default;
};

struct product {
  index m = 0, n = 0, k = 0, count = 1;
  factor a, b;
  /// `a` is the caller's B, transposed, and `b` its A.
  bool swapped = false;
  /// Its scratch is small: the stack, or a corner of another task's.
  bool confined = false;
  const method* how = nullptr;
  /// If set, every value of `a` is one of this, and planning may read it.
  const operand* whole_a = nullptr;
  const row_source* source = nullptr;
  const column_source* columns = nullptr;
  /// The product's rows are those of `a` from `a_first` on, or those in `a_list`.
  index a_first = 0;
  index_list a_list;
  const output* out = nullptr;
  site origin;
  row_map rows;
  /// C itself, if its rows are evenly spaced.
  matrix c;

  /// Calls `body(run, i)` for runs of the rows of `a` that make up `wanted`; a run starts at its row `i`.
  template <std::invocable<range, index> Body> void for_each_a_run(range wanted, const Body& body) const {
    for (index i = 0, size = a_list ? 1 : wanted.size; i < wanted.size; i += size)
      body(range{a_list ? a_list[wanted.begin + i] : a_first + wanted.begin, size}, i);
  }

  /// Where an element is in the output. Lowers `run` to the rows from there on that lie along one extent.
  site locate(index row, index column, index& run) const {
    site where = origin;
    where.at[where.column_dim] += column;
    if (rows.list) {
      where.at[where.row_dim] = rows.list[row];
      run = 1;
    } else if (rows.dims == 1) {
      where.at[where.row_dim] += row * where.row_step;
    } else {
      run = least(run, rows.counts[rows.dims - 1] - row % rows.counts[rows.dims - 1]);
      for (int d = rows.dims - 1; d >= 0; row /= rows.counts[d--])
        where.at[where.row_dim - rows.dims + 1 + d] += row % rows.counts[d] * rows.steps[d];
    }
    return where;
  }
};

/// The matrices of `t` in the plane of `where`, with the batch along `batch_dim`, if that is not -1.
[[gnu::noinline]] inline stack stack_of(const tensor& t, const site& where, int batch_dim) {
  if (!t || t.empty()) return {};
  return {t.plane(where), batch_dim < 0 ? 0 : t.strides[batch_dim], batch_dim < 0 ? 1 : t.groups[batch_dim]};
}

inline void set_factor(factor& to, const operand& o, const site& where, int batch_dim) {
  to.values = {o.values.plane(where), batch_dim < 0 ? 0 : o.values.strides[batch_dim]};
  if (o.sums) to.sums = stack_of(o.sums, where, batch_dim);
  if (!o.is_quantized()) return;
  to.scale = stack_of(o.scale, where, batch_dim);
  if (to.scale) to.zero = stack_of(o.zero, where, batch_dim);
  to.zero_is_offset = o.zero_is_offset;
}

/// Refuses zero points that the sums of `a` cannot take exactly.
inline void check_zero_points(const operand& a, const operand& b) {
  if (a.zero_is_offset) fail({"A takes zero points, not an offset"});
  if (!is_integer(a.values.type->type)) return;
  for (const operand* o : {&a, &b})
    if (o->zero && (o->zero_is_offset || !is_integer(o->zero.type->type)))
      fail({o == &a ? "A" : "B", "'s zero points are ", o->zero_is_offset ? "an offset" : name_of(o->zero.type->type),
            ", but must be integers when A is ", name_of(a.values.type->type)});
}

}  // namespace BRG_ABI
}  // namespace brg::detail
