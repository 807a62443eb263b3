"""Outlines of objects: polygons and masks."""
