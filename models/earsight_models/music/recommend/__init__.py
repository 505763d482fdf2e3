"""Recommending artists: the paper's SVD, ranking models, their blend, and how each is measured."""
