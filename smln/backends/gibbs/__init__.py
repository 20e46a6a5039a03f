"""Marginals by Gibbs sampling."""
