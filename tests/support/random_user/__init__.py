"""A seeded random user of the real app. `python -m tests.support.random_user SEED ACTIONS` runs one."""
