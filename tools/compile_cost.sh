#!/usr/bin/env bash
# Reports what brg costs the program that includes it. Arguments go to the compiler, after -O2.
# shellcheck source=dev
source "$(dirname "${BASH_SOURCE[0]}")/../dev"

need_build_tools
read -ra flags <<<"$(pkg-config --cflags xsimd)"
flags+=(-std=c++20 -O2 -pthread "-I$root/include" "$@")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# seconds NAME HEADER STATEMENT: the least processor time to compile NAME.o, from the header, an f32 gemm and the statement.
seconds() {
  cat >"$1.cpp" <<EOF
brg::view<float, 2> a, b, c;
brg::view<brg::bf16, 2> a16, b16;
brg::view<std::uint8_t, 2> a8;
brg::view<std::int8_t, 2> b8;
int main() {
  brg::gemm(a, b, c);
  $3
}
EOF
  local TIMEFORMAT='%U %S'
  for _ in 1 2 3; do
    { time "${CXX:-c++}" "${flags[@]}" -include "$2" -c "$1.cpp" 2>&3; } 3>&2 2>&1
  done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { print least }'
}

# row WHAT EXPRESSION UNIT GOAL
row() { awk "BEGIN { printf \"%-38s %7.1f %-3s  (goal: at most $4)\n\", \"$1\", $2, \"$3\" }"; }

"${CXX:-c++}" --version | sed -n 1p
one=$(seconds one brg/gemm.hpp '')
type=$(seconds type brg/gemm.hpp 'brg::gemm(a16, b16, c);')
integers=$(seconds integers brg/gemm.hpp 'brg::gemm(a8, b8, c);')
epilogue=$(seconds epilogue brg/gemm.hpp 'brg::gemm(a, b, c, brg::bias(b.data()) | brg::gelu());')
light=$(seconds light brg/light.hpp '')
printf '%s\n' '#include <brg/gemm.hpp>' 'extern BRG_KERNELS(float, float);' 'extern BRG_DRIVERS(float);' >once.hpp
shared=$(seconds shared once.hpp '')
"${CXX:-c++}" "${flags[@]}" -s one.o -o one

row 'one f32 gemm' "$one" s 8
row 'a further type: bf16' "$type - $one" s 5
row 'a further pairing: u8 by s8' "$integers - $one" s 5
row 'a further epilogue: bias and GELU' "$epilogue - $one" s 2
row 'a file with the light header' "$light" s 1.5
row 'one with extern kernels and drivers' "$shared" s 8
row 'the first program, stripped' "$(wc -c <one) / 1024" KiB 400
echo "the library has $(sources include | (cd "$root" && xargs -0 cat) | wc -l) lines"
