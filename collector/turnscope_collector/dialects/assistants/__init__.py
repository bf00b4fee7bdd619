"""Coding assistants, which are read a session at a time because their log records often belong to no trace.

telemetry ─┐
           ├─ runs → merged → steps, which assembly takes like any others
file rows ─┘
"""
