"""Hydra configs, installed as ``sessgnn.conf``."""
