"""For `accelerate launch -m safebuild_hub`."""

from safebuild_hub.cli import main

main()
