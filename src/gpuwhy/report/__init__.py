"""Renders results and decides nothing."""
