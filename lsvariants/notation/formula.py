"""One piece of mathematics, as CVXPY code and as LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

COMPARISON, SUM, PRODUCT, ATOM = range(4)  # how tightly a formula holds together

_IN_MATH = {"\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", " ": r"\ ", "'": r"\text{'}", "`": r"\text{'}"}
_IN_MATH |= {sign: "\\" + sign for sign in "_$%#&{}"} | {sign: "{" + sign + "}" for sign in "<>-"}

# The variable x, in group 1. In LaTeX the other choices pass over names, words, the centre x̄ and commands.
_X_IN_CODE = re.compile(r"(?<![\w.])(x)\b")
_X_IN_LATEX = re.compile(r"\\(?:mathrm|text|operatorname|bar)\{(?:\\.|\{[^{}]*\}|[^{}\\])*\}|\\[a-zA-Z]+|(x)")


@dataclass(frozen=True)
class Formula:
    """The operators build larger formulas, with brackets where they are needed."""

    code: str
    latex: str
    binding: int = ATOM
    is_vector: bool = False  # stated for constants only: one weight, or one for each row

    def within(self, binding: int) -> "Formula":
        return self if self.binding >= binding else Formula(f"({self.code})", f"({self.latex})")

    def at(self, x: "Formula") -> "Formula":
        """This formula with another in the place of x."""
        x = x.within(ATOM)
        code = _X_IN_CODE.sub(lambda _: x.code, self.code)
        return replace(self, code=code, latex=_X_IN_LATEX.sub(lambda m: x.latex if m[1] else m[0], self.latex))

    def __add__(self, other: "Formula") -> "Formula":
        if ZERO in (self, other):
            return other if self == ZERO else self
        if other.code.startswith("-") and other.latex.startswith("-"):
            return Formula(f"{self.code} - {other.code[1:]}", f"{self.latex} - {other.latex[1:]}", SUM)
        return fill("#1 + #2", "#1 + #2", self, other, binding=SUM)

    def __neg__(self) -> "Formula":
        return self if self == ZERO else fill("-@1", "-@1", self, binding=SUM)

    def __sub__(self, other: "Formula") -> "Formula":
        return self + -other

    def __mul__(self, other: "Formula") -> "Formula":
        """Entry by entry, if this is a vector."""
        if self.is_vector:
            return fill("cp.multiply(#1, #2)", r"@1 \circ @2", self, other, binding=PRODUCT)
        sign = r" \cdot " if other.latex[0].isdigit() or self.latex.startswith(r"\mathrm") else r" \, "
        return other if self == ONE else fill("@1 * @2", f"@1{sign}@2", self, other, binding=PRODUCT)

    def __matmul__(self, other: "Formula") -> "Formula":
        latex = r"{@1}^\top @2" if self.is_vector else "@1 @2"
        return fill("@1 @ !2", latex, self, other, binding=PRODUCT)

    def __le__(self, other: "Formula") -> "Formula":
        return fill("#1 <= #2", r"#1 \le #2", self, other, binding=COMPARISON)

    def __ge__(self, other: "Formula") -> "Formula":
        return fill("#1 >= #2", r"#1 \ge #2", self, other, binding=COMPARISON)

    def equals(self, other: "Formula") -> "Formula":
        return fill("#1 == #2", "#1 = #2", self, other, binding=COMPARISON)


def fill(code: str, latex: str, *parts: Formula, binding: int = ATOM) -> Formula:
    """Two templates, in which #1 is the first part, @1 the same as a factor, and !1 as a base or an indexed vector."""

    def part(match: re.Match[str]) -> Formula:
        return parts[int(match[2]) - 1].within({"#": COMPARISON, "@": PRODUCT, "!": ATOM}[match[1]])

    slot = re.compile(r"([#@!])(\d)")
    return Formula(slot.sub(lambda m: part(m).code, code), slot.sub(lambda m: part(m).latex, latex), binding)


def number(value: float) -> Formula:
    """In full in the code, and to six digits in LaTeX."""
    code = repr(float(value) + 0.0).removesuffix(".0").replace("inf", "np.inf")
    latex = re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{value + 0.0:.6g}").replace("inf", r"\infty")
    return Formula(code, latex, SUM if value < 0 else ATOM)


def upright(text: str) -> str:
    """Any text, as LaTeX that shows it and does nothing else."""
    return r"\mathrm{" + "".join(_IN_MATH.get(c if c.isprintable() else " ", c) for c in text) + "}"


def total(summands: Iterable[Formula]) -> Formula:
    return reduce(add, summands, ZERO)


def split(formulas: list[Formula]) -> tuple[Formula, list[Formula]]:
    """The sum of the summands among these formulas, and the constraints."""
    return total(f for f in formulas if f.binding != COMPARISON), [f for f in formulas if f.binding == COMPARISON]


X, ZERO, ONE, HALF = Formula("x", "x"), number(0), number(1), Formula("0.5", r"\tfrac{1}{2}")
