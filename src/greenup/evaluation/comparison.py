"""A paper's table of results, as Markdown, CSV and LaTeX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from greenup.core.tables import write_csv

SCORES = {
    "miou": "mIoU",
    "mean_precision": "mPA",
    "mean_recall": "mRecall",
    "mean_f1": "mF1",
    "pixel_accuracy": "Accuracy",
    "boundary_iou": "Boundary IoU",
}
FILES = ("table.md", "table.csv", "table.tex")
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Row:
    recipe: str
    parameters: int
    gmac_published: float
    gmac_folded: float
    ms_per_tile: float
    scores: dict[str, list[float]]  # one value per seed

    def spread(self, score: str) -> float | None:
        """The standard deviation over seeds. One seed has none."""
        return stdev(self.scores[score]) if len(self.scores[score]) > 1 else None

    def cells(self) -> list[str]:
        sizes = self.parameters / 1e6, self.gmac_published, self.gmac_folded
        cells = [self.recipe, *(f"{size:.2f}" for size in sizes), f"{self.ms_per_tile:.0f}"]
        for score in SCORES:
            spread = self.spread(score)
            middle = f"{100 * mean(self.scores[score]):.1f}"
            cells.append(middle if spread is None else f"{middle} ± {100 * spread:.1f}")
        return cells


HEADER = ["Recipe", "Parameters (M)", "GMAC", "GMAC folded", "ms per tile", *SCORES.values()]


def _lines(rows: Sequence[Row], escape: Callable[[str], str], joint: str) -> list[str]:
    return [joint.join(map(escape, cells)) for cells in (HEADER, *(row.cells() for row in rows))]


def write_tables(folder: Path, rows: Sequence[Row], caption: str) -> None:
    head, *body = _lines(rows, lambda text: re.sub(r"([\\|*_<>`\[\]])", r"\\\1", text), " | ")
    rule = " | ".join(["---", *["---:"] * (len(HEADER) - 1)])
    markdown = "".join(f"| {line} |\n" for line in (head, rule, *body))
    (folder / FILES[0]).write_text(f"{markdown}\n{caption}\n", encoding="utf-8")

    sizes = ["recipe", "parameters", "gmac_published", "gmac_folded", "ms_per_tile"]
    write_csv(
        folder / FILES[1],
        [*sizes, "seeds", *(name for score in SCORES for name in (score, f"{score}_sd"))],
        [
            [
                *(getattr(row, name) for name in sizes),
                len(row.scores["miou"]),
                *(v for score in SCORES for v in (mean(row.scores[score]), row.spread(score))),
            ]
            for row in rows
        ],
    )

    def latex(text: str) -> str:
        return re.sub(r"[\\~^±&%$#_{}]", lambda found: LATEX.get(found[0], rf"\{found[0]}"), text)

    head, *body = (rf"{line} \\" for line in _lines(rows, latex, " & "))
    begin = rf"\begin{{tabular}}{{l{'r' * (len(HEADER) - 1)}}}"
    lines = [f"% {caption}", begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    (folder / FILES[2]).write_text("\n".join(lines) + "\n", encoding="utf-8")
