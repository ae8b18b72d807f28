"""An `evaluate` module. Its logic is in the safebuild-hub package, which must be installed."""

from safebuild_hub import metrics


class SafebuildMacroRecall(metrics.MacroRecall):
    pass
