"""Mainstreamness scores and recommenders, after Schedl and Bauer (2017)."""
