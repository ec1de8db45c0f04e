"""Breaks in a series: spikes, runs at another level, and stuck readings."""
