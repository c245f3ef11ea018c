"""Bringing the models, streams and watch states of earlier releases up to date as they load."""
