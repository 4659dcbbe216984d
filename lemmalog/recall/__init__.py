"""Finds what bears on a question, and lays it out within a budget. Also the models that a client may bring."""
