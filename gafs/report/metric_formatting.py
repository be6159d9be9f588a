"""Conversion of FE to the metric's own scale: accuracy, AUC, R2, or the loss in its units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gafs.result import Result

TITLES = {
    "error": "accuracy",
    "balanced_error": "balanced accuracy",
    "r2": "R2",
    "roc_auc": "AUC",
    "roc_auc_ovr": "AUC (each class against the rest)",
    "roc_auc_ovo": "AUC (each pair of classes)",
    "f1": "F1",
    "f1_macro": "macro F1",
    "f1_micro": "micro F1",
    "f1_weighted": "weighted F1",
    "matthews_corrcoef": "Matthews correlation",
    "neg_brier_score": "Brier score",
}
ERROR_DEFINITIONS = {
    "error": "the percentage of rows that are misclassified",
    "balanced_error": "the mean of each class's percentage of misclassified rows",
}
CI_LABEL = "95% confidence interval "


@dataclass(frozen=True)
class MetricFormatter:
    metric: str
    score_range: Any  # the scores at FE 0 and FE 100, or None if they are unknown

    @classmethod
    def from_result(cls, result: Result) -> MetricFormatter:
        default = cls.from_metric_name(result.metric)
        return cls(result.metric, (result.test or {}).get("scale", default.score_range))

    @classmethod
    def from_metric_name(cls, metric: str) -> MetricFormatter:
        return cls(metric, None if metric.startswith("neg_") else [1, 0])

    @property
    def title(self) -> str:
        return TITLES.get(self.metric, self.metric.removeprefix("neg_").replace("_", " "))

    @property
    def label(self) -> str:
        """The name of the value that `format_value` returns."""
        return self.title if self.score_range else f"{self.title} relative to the dummy baseline"

    @property
    def definition(self) -> str:
        """The definition of FE for this metric."""
        if self.score_range == [1, 0]:
            return ERROR_DEFINITIONS.get(self.metric, f"100 x (1 - {self.title})")
        return f"the {self.title}, scaled to 0 for a perfect model and 100 for the dummy baseline"

    def convert_fe(self, fe: float) -> float:
        if not self.score_range:
            return fe
        score = self.score_range[0] + (self.score_range[1] - self.score_range[0]) * fe / 100
        if self.metric in ERROR_DEFINITIONS:
            return 100 * score
        return -score if self.score_range[0] == 0 else score

    def format_value(self, fe: float | None) -> str:
        if fe is None or not is_finite(fe):
            return "unknown"
        return self._format_number(self.convert_fe(fe))

    def format_interval(self, fes: list[Any]) -> str:
        bounds = sorted(fes, key=self.convert_fe) if all(map(is_finite, fes)) else fes
        return " to ".join(map(self.format_value, bounds))

    def format_estimate(self, section: Mapping[str, Any], interval_label: str = "") -> str:
        """Format the "fe" of `section`, followed by its "interval" in parentheses."""
        interval = self.format_interval(section["interval"])
        return f"{self.format_value(section['fe'])} ({interval_label}{interval})"

    def format_changes(self, added: list[float]) -> list[str]:
        """Format the FE differences in `added` as signed changes of the metric, ascending."""
        changes = sorted(self.convert_fe(fe) - self.convert_fe(0) for fe in added)
        return [("-" if x < 0 else "+") + self._format_number(abs(x)).rstrip("%") for x in changes]

    def _format_number(self, number: float) -> str:
        if self.metric in ERROR_DEFINITIONS or not self.score_range:
            return f"{number:.1f}%"
        return f"{number:.3f}" if self.score_range == [1, 0] else format_significant(number)


def is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def format_significant(number: float) -> str:
    """Format `number` to three significant figures, as in 17,600."""
    return f"{float(f'{number:.3g}'):,.0f}" if abs(number) >= 1_000 else f"{number:.3g}"
