"""Zooniverse classification exports: one pass codes the rows, and the questions are then built from the codes."""
