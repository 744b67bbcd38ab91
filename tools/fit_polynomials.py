#!/usr/bin/env python3
"""Prints the minimax polynomials of include/brg/simd/math.hpp, lowest power first. Needs mpmath."""
from mpmath import atanh, cos, exp, expm1, log, lu_solve, matrix, mp, mpf, ncdf, pi, polyval, sqrt

mp.dps = 60


def remez(f, weight, low, high, degree, points=600):
    """The coefficients that minimise the largest weight(x) * |p(x) - f(x)|, and that error."""
    xs = [(low + high) / 2 - (high - low) / 2 * cos(pi * (i + 0.5) / points) for i in range(points)]
    ys, ws = [f(x) for x in xs], [weight(x) for x in xs]
    nodes = [i * (points - 1) // (degree + 1) for i in range(degree + 2)]
    while True:
        rows = [[xs[i] ** k for k in range(degree + 1)] + [(-1) ** j / ws[i]] for j, i in enumerate(nodes)]
        p = list(lu_solve(matrix(rows), matrix([ys[i] for i in nodes])))[:-1]
        errors = [w * (polyval(p[::-1], x) - y) for x, y, w in zip(xs, ys, ws)]
        peaks = [0]
        for i, e in enumerate(errors):
            if e * errors[peaks[-1]] < 0:
                peaks.append(i)
            elif abs(e) > abs(errors[peaks[-1]]):
                peaks[-1] = i
        while len(peaks) > degree + 2:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if peaks == nodes:
            return p, max(map(abs, errors))
        nodes = peaks


def show(name, suffix, *fit):
    p, error = remez(*fit)
    digits = 9 if suffix else 17
    print(f"{name}, weighted error {float(error):.1e}:\n  " + ", ".join(f"{float(c):.{digits}g}{suffix}" for c in p))


def a_of(u):
    return 4 * (1 + u) / (1 - u)


half = log(2) / 2
for suffix, exp_degree, log_degree in ("F", 4, 2), ("", 9, 6):
    show("(e^r - 1 - r) / r^2", suffix, lambda r: (expm1(r) - r) / r**2, lambda r: abs(r) + 0.01, -half, half, exp_degree)
    show("(2 atanh(s) / s - 2) / z, z = s^2", suffix, lambda z: (2 * atanh(sqrt(z)) / sqrt(z) - 2) / z, lambda z: z / 2,
         mpf(0), (3 - sqrt(8)) ** 2, log_degree)
show("(2^r - 1) / r", "F", lambda r: (2**r - 1) / r, lambda r: (abs(r) + 0.01) / 2**r, mpf(-0.5), mpf(0.5), 4)
show("(log2 Phi(-a) + 1) / a", "F", lambda a: (log(ncdf(-a), 2) + 1) / a, lambda a: a * ncdf(-a) ** 0.9,
     mpf(0), mpf(6), 6)
show("Phi(-a) e^(a^2 / 2), u = (a - 4) / (a + 4)", "", lambda u: ncdf(-a_of(u)) * exp(a_of(u) ** 2 / 2),
     lambda u: exp(-a_of(u) ** 2 / 8), mpf(-1), mpf(5) / 13, 16)
