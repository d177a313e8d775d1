"""Testers side by side: equal CPU budgets, several seeds, and one meter."""
