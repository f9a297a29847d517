"""Runs a web application and a runtree server under load, breaks them, and checks what was stored."""
