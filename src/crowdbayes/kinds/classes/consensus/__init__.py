"""The recommended model. docs/consensus.md explains it on one page."""
