"""A statement of the paper, our measurement of it, and whether the two agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cosim.report.content import Number, Section, Table


@dataclass(frozen=True)
class Claim:
    figure: str
    quantity: str
    stated: str
    ours: Number
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def rule(self) -> str | None:
        """None for a figure that is only shown beside the paper's."""
        low, high = (f"{end:g}".replace("-", "−") for end in (self.at_least, self.at_most))
        match math.isfinite(self.at_least), math.isfinite(self.at_most):
            case True, True:
                return f"{low} to {high}"
            case True, False:
                return f"at least {low}"
            case False, True:
                return f"at most {high}"
        return None

    @property
    def verdict(self) -> str | None:
        """Unclear where our confidence interval lies partly inside the range and partly outside."""
        ours = self.ours
        if not self.rule or math.isnan(ours.value):
            return None
        low, high = ours.ends or (ours.value, ours.value)
        if self.at_least <= low and high <= self.at_most:
            return "agrees"
        return "differs" if high < self.at_least or self.at_most < low else "unclear"

    def __str__(self) -> str:
        verdict = f" ({self.verdict})" if self.verdict else ""
        return f"Fig. {self.figure}: {self.quantity}: {self.ours}; paper: {self.stated}{verdict}"


@dataclass(frozen=True)
class Findings:
    section: Section
    claims: Sequence[Claim]


def claims_table(claims: Sequence[Claim]) -> Table:
    return Table(
        "paper-and-ours",
        "The paper's statements beside our measurements",
        ["Figure", "Quantity", "Paper", "Ours", "Agrees if", "Verdict"],
        [[f"Fig. {c.figure}", c.quantity, c.stated, c.ours, c.rule, c.verdict] for c in claims],
        "The paper's numbers are from its text; none is read off a plot. The ranges that count as "
        "agreement are our reading of its words. Small figures are 95% confidence intervals over "
        "the runs; the verdict is unclear where one reaches both into and out of the range.",
    )
