"""Prints the C++ of the Markdown pages named as one translation unit, with the names of names.hpp in scope."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What cannot stand inside a function.
DECLARATION = re.compile(r"#include|template\b|struct\b|int main|(extern )?BRG_(KERNELS|DRIVERS|COMPILE)")


def snippets(page: Path) -> Iterator[list[tuple[int, str]]]:
    """The numbered lines of each block of C++."""
    lines = enumerate(page.read_text().splitlines(), 1)
    for _, line in lines:
        if line == "```cpp":
            block = []
            while (entry := next(lines))[1] != "```":
                block.append(entry)
            yield block


def translate(page: Path, block: list[tuple[int, str]]) -> str:
    """Declarations go to the global scope, and the statements into a function in the page's namespace."""
    declarations: list[str] = []
    statements: list[str] = []
    declaring = False
    for number, line in block:
        declaring = declaring or DECLARATION.match(line) is not None
        (declarations if declaring else statements).append(f'#line {number} "{page}"\n{line}')
        code = line.split("//")[0].rstrip()
        if code.startswith("#include") or (not code.startswith(" ") and code.endswith((";", "}"))):
            declaring = False
    opening = f"namespace manual::{re.sub(r'[^a-z]', '_', page.stem.lower())}_page {{ void at_{block[0][0]}() {{"
    return "\n".join([*declarations, opening, *statements, "}}"])


def main() -> None:
    for page in map(Path, sys.argv[1:]):
        for block in snippets(page):
            print(translate(page, block))


if __name__ == "__main__":
    main()
