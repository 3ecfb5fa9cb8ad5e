"""Tests that need no likelihood of the whole test."""
