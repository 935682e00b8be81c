"""Integers and codes that stand for real numbers."""
