"""Delivers runs to other services: one batcher, outbox and spool, and a sender for each target."""
