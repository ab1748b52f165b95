"""Reads the state and boot configuration of the third-party gpu_unlock module."""
