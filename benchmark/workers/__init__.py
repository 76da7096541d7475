"""Scheduling runs on workers: processes on this machine, or actors on a Ray cluster."""
