from dataclasses import dataclass, field

import polars as pl


@dataclass
class Report:
    """What reading and filtering did: ``rows`` less the sum of ``dropped`` is the clicks kept."""

    rows: int = 0
    tied: int = 0
    """Clicks with the same time as the one before them in their session."""
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    """What the checks saw, where nothing had to be done about it."""
    kinds: dict[str, str] = field(default_factory=dict)
    """What each item feature was read as."""

    def keep(self, clicks: pl.DataFrame, wanted: pl.Expr | pl.Series, reason: str) -> pl.DataFrame:
        """The only way to drop rows, so that none goes uncounted."""
        kept = clicks.filter(wanted)
        if kept.height < clicks.height:
            self.dropped[reason] = self.dropped.get(reason, 0) + clicks.height - kept.height
        return kept

    def lines(self, with_facts: bool = False) -> list[str]:
        """The account, for a person."""
        lines = self.notes + self.facts * with_facts
        lines += [
            f"Dropped {count:,} rows: {reason.replace('_', ' ')}"
            for reason, count in self.dropped.items()
        ]
        if self.tied:
            lines.append(
                f"{self.tied:,} rows ({self.tied / self.rows:.1%}) tie in time and keep their order"
            )
        return lines
