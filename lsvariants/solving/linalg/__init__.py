"""Matrices by their structure, and the linear systems of one face."""
