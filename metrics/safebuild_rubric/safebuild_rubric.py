"""An `evaluate` module. Its logic is in the safebuild-hub package, which must be installed."""

from safebuild_hub import metrics


class SafebuildRubric(metrics.Rubric):
    pass
