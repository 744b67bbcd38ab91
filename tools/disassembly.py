#!/usr/bin/env python3
"""Checks the machine code of tests/instructions.cpp. Reads the output of `llvm-objdump -dC --no-show-raw-insn`.

  disassembly.py x64    each of the newest instructions is in the function that should have it
  disassembly.py rvv    the same for RISC-V; prints the cost of each kind of inner loop, and fails if one spills
"""
import re
import sys

NAMES = {"minifloat<8, 7, (specials)0>": "bf16", "minifloat<5, 10, (specials)0>": "f16",
         "minifloat<5, 2, (specials)0>": "e5m2", "minifloat<4, 3, (specials)1>": "e4m3",
         "unsigned char": "u8", "signed char": "s8", "short": "s16", "float": "f32", "double": "f64"}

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


def functions(lines):
    """Maps each function's name, without namespaces, to its (address, instruction, operands)."""
    found, body = {}, []
    for line in lines:
        if start := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            if not start[1].startswith(".L"):
                name = re.sub(r"\b(brg|detail|isa|abi_\w+)::", "", start[1])
                for long, short in NAMES.items():
                    name = name.replace(long, short)
                body = found.setdefault(name, [])
        elif step := re.match(r"\s*([0-9a-f]+):\s+(\S+)\s*(.*)", line):
            body.append((int(step[1], 16), step[2], step[3]))
    return found


def count(loop, pattern):
    return sum(1 for _, instruction, _ in loop if re.match(pattern, instruction))


def products(loop):
    return count(loop, r"v(fw?|w)?macc|vf?madd")


def inner_loops(body):
    """The runs of instructions with products that end in a branch to their start, and hold no other."""
    for address, instruction, operands in body:
        target = re.search(r"0x([0-9a-f]+)", operands) if instruction.startswith("b") else None
        loop = [step for step in body if int(target[1], 16) <= step[0] <= address] if target else []
        if products(loop) and count(loop, r"b|j") == 1:
            yield loop


def spills(loop):
    """Whole-register loads and stores are how groups are saved; scalars go to the stack."""
    return count(loop, r"v[sl]\dr") + sum(1 for _, _, operands in loop if "(sp)" in operands)


def check_loops(found):
    faults, largest, seen = [], {}, 0
    for name, body in found.items():
        tile = re.search(r"outer_tiles<atom<(rvv_(?:lmul<\d>|zv\w+), \w+), \w+>, (\d+), (\d+), (\w+)", name)
        for loop in inner_loops(body) if tile else []:
            seen += 1
            if spills(loop):
                faults.append(f"a loop spills in {tile[0]}")
            if tile[4] == "false" and products(loop) > products(largest.get(tile[1], ("", []))[1]):
                largest[tile[1]] = (f"{tile[2]} x {tile[3]}", loop)
    print(f"{'atom':22}{'tile':8}per multiply-accumulate: instructions, vector loads, scalar loads")
    for atom, (shape, loop) in sorted(largest.items()):
        costs = (len(loop), count(loop, r"vl"), count(loop, r"f?l[bhwd]"))
        print(f"{atom:22}{shape:8}" + "".join(f"{cost / products(loop):7.2f}" for cost in costs))
    print(f"{seen} inner loops, {len(faults)} with spills")
    return faults + [f"no inner loop for {part}" for part, _ in EXPECTED["rvv"] if part.rsplit(",", 1)[0] not in largest]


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
