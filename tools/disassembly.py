#!/usr/bin/env python3
"""Checks the machine code of tests/instructions.cpp. Reads the output of `llvm-objdump -dC --no-show-raw-insn`.

  disassembly.py x64    each of the newest instructions is in the function that should have it
  disassembly.py rvv    the same for RISC-V; prints the cost of each kind of inner loop, and fails if one spills, if
                        it takes vectors apart, or if packing, a conversion or a step has no loop over vectors
"""
import re
import sys
from collections import Counter, namedtuple

NAMES = {"minifloat<8, 7, (specials)0>": "bf16", "minifloat<5, 10, (specials)0>": "f16",
         "minifloat<5, 2, (specials)0>": "e5m2", "minifloat<4, 3, (specials)1>": "e4m3",
         "minifloat<2, 1, (specials)2>": "e2m1", "int4<true>": "s4", "int4<false>": "u4", "unsigned char": "u8",
         "signed char": "s8", "unsigned short": "u16", "short": "s16", "unsigned int": "u32", "float": "f32",
         "double": "f64"}

# A part of a function's name, and an instruction in it.
EXPECTED = {
    "x64": [("amx_fp16, f16, f16", "tdpfp16ps"), ("amx_fp8, e5m2, e5m2", "tdpbf8ps"),
            ("amx_fp8, e5m2, e4m3", "tdpbhf8ps"), ("amx_fp8, e4m3, e5m2", "tdphbf8ps"),
            ("amx_fp8, e4m3, e4m3", "tdphf8ps"), ("amx, u8, s8", "tileloaddrs"), ("amx, u8, s8", "tileloaddrst1"),
            ("avx10_2, f16, f16", "vdpphps"), ("avx10_2, s8, s8", "vpdpbssd"), ("avx10_2, s8, u8", "vpdpbsud"),
            ("avx10_2, u8, s8", "vpdpbsud"), ("avx10_2, u8, u8", "vpdpbuud"), ("avx10_2, f16, f16", "vmovrsd"),
            ("avx10_2, f16, f16", "movrs"), ("f32, e4m3, avx10_2", "vcvtph2hf8s"),
            ("f32, e5m2, avx10_2", "vcvtph2bf8s"), ("e4m3, f32, avx10_2", "vcvthf82ph"),
            ("f32, s8, avx10_2", "vcvtps2ibs"), ("f32, u8, avx10_2", "vcvtps2iubs")],
    "rvv": [("rvv_lmul<4>, f32, f32", "vfmacc.vf"), ("rvv_lmul<4>, f64, f64", "vfmacc.vf"),
            ("rvv_lmul<4>, s16, s16", "vwmacc.vx"), ("rvv_zvfh, f16, f16", "vfwmacc.vf"),
            ("rvv_zvfbfwma, bf16, bf16", "vfwmaccbf16.vf")],
}

# The loops that multiply, and how to find a row of the table in a function's name.
KERNELS = {"outer": r"outer_tiles<atom<rvv_(?:lmul<\d>|zv\w+), (\w+), \w+>, (\d+), (\d+)",
           "decode": r"outer_tiles<decoding_atom<rvv_fixed, (\w+, \w+)>, (\d+), (\d+)",
           "dot": r"dot_tile<atom<rvv_fixed, \w+, \w+>, (\w+), (\d+), (\d+)",
           "rows": r"row_loop<atom<rvv_fixed, \w+, \w+>, (\w+), (\d+)",
           "fixed": r"fixed_product<(\w+), (\d+)l, (\d+)l",
           "channels": r"channel_loop<(\w+)>",
           "gradient": r"channel_gradient_loop()",
           "sliding": r"sliding_loop<(\w+), (\d+), (\d+)"}

Step = namedtuple("Step", "address instruction operands")


def functions(lines):
    """Maps each function's name, without namespaces, to its steps."""
    found, body = {}, []
    for line in lines:
        if start := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            if not start[1].startswith(".L"):
                name = re.sub(r"\b(brg|detail|isa|abi_\w+)::", "", start[1])
                for long, short in NAMES.items():
                    name = name.replace(long, short)
                body = found.setdefault(name, [])
        elif step := re.match(r"\s*([0-9a-f]+):\s+(\S+)\s*([^<\n]*)", line):
            body.append(Step(int(step[1], 16), step[2], step[3]))
    return found


def count(steps, pattern):
    return sum(1 for step in steps if re.match(pattern, step.instruction))


def products(loop):
    return count(loop, r"v(fw?|w)?macc|vf?madd")


def inner_loops(body):
    """The loops of a RISC-V function that hold no other. The compiler lays their parts out in any order."""
    at = {step.address: i for i, step in enumerate(body)}
    after, before = [[] for _ in body], [[] for _ in body]
    for i, step in enumerate(body):
        if re.match(r"b|j$", step.instruction):
            after[i].append(at[int(step.operands.split()[-1], 16)])
        if step.instruction not in ("j", "jr", "ret") and i + 1 < len(body):
            after[i].append(i + 1)
        for j in after[i]:
            before[j].append(i)

    # An edge to a step on the current path of a depth-first search closes a loop, of which that step is the head.
    ends, path, on_path, seen = {}, [(0, iter(after[0]))], {0}, {0}
    while path:
        i, rest = path[-1]
        j = next(rest, None)
        if j is None:
            on_path.remove(path.pop()[0])
        elif j in on_path:
            ends.setdefault(j, []).append(i)
        elif j not in seen:
            path.append((j, iter(after[j])))
            seen.add(j)
            on_path.add(j)

    for head, todo in ends.items():
        members = {head}
        while todo:
            if (i := todo.pop()) not in members:
                members.add(i)
                todo += before[i]
        if len(members & ends.keys()) == 1:
            yield [body[i] for i in sorted(members)]


def spills(loop):
    """Whole-register loads and stores are how groups are saved; scalars go to the stack."""
    return count(loop, r"v[sl]\dr") + sum(1 for step in loop if "(sp)" in step.operands)


def scalarised(loop):
    """Moves of single lanes, scalar arithmetic on floats, and calls."""
    return count(loop, r"vf?slide1|vf?mv\.[xf]\.s|f(add|sub|mul|div|n?madd|n?msub|sqrt|cvt)|jalr?$")


def check_kernel(name, body, table):
    """Checks the loops of a function that multiplies, and puts the largest into `table`."""
    kind, tile = next((kind, tile) for kind, pattern in KERNELS.items() if (tile := re.search(pattern, name)))
    loops = [loop for loop in inner_loops(body) if products(loop)]
    for loop in loops:
        shape = " x ".join(tile.groups()[1:])
        rank = (int(tile[2]) if kind in ("outer", "decode", "dot") else 0, products(loop), -len(loop))
        if kind != "sliding" or shape == "3 x 1":
            table[kind, tile[1]] = max(table.get((kind, tile[1]), ((),)), (rank, shape, loop))
    faults = [f"a loop spills in {tile[0]}" for loop in loops if spills(loop)]
    faults += [f"a loop takes vectors apart in {tile[0]}" for loop in loops if scalarised(loop)]
    return tile[0], len(loops), faults


def check_elementwise(name, body):
    loops = [loop for loop in inner_loops(body) if count(loop, r"vs(seg\d)?e\d")]
    if not loops or any(map(scalarised, loops)):
        return [f"not vectorised: {name}"]
    return []


def check_loops(found):
    faults, table, loops, others = [], {}, Counter(), 0
    for name, body in found.items():
        if any(re.search(pattern, name) for pattern in KERNELS.values()):
            tile, seen, more = check_kernel(name, body, table)
            loops[tile] += seen
            faults += more
        elif "rvv_fixed::run<" in name:
            others, faults = others + 1, faults + check_elementwise(name, body)
    faults += [f"no inner loop in {tile}" for tile, seen in loops.items() if not seen]
    print(f"{'loop':10}{'types':11}{'tile':7}per multiply-accumulate: instructions, vector loads, scalar loads")
    for (kind, types), (_, shape, loop) in sorted(table.items()):
        costs = (len(loop), count(loop, r"vl"), count(loop, r"f?l[bhwd]"))
        # Decoding has multiply-adds of its own. The others are one for each value of A and vector of B.
        useful = costs[2] * int(shape[-1]) if kind == "decode" else products(loop)
        print(f"{kind:10}{types:11}{shape:7}" + "".join(f"{cost / useful:7.2f}" for cost in costs))
    print(f"{loops.total()} inner loops of kernels, {others} other functions, {len(faults)} faults")
    faults += [f"no {kind} loop" for kind in KERNELS if all(kind != row[0] for row in table)]
    return faults if others else faults + ["no packing, conversion or step"]


def main():
    if len(sys.argv) != 2 or sys.argv[1] not in EXPECTED:
        sys.exit(__doc__)
    found = functions(sys.stdin)
    faults = [f"no {instruction} in a function of {part}" for part, instruction in EXPECTED[sys.argv[1]]
              if not any(part in name and count(body, re.escape(instruction) + "[lq]?$") for name, body in found.items())]
    print(f"{len(EXPECTED[sys.argv[1]]) - len(faults)} instructions found")
    if sys.argv[1] == "rvv":
        faults += check_loops(found)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
