"""Patients, lesions, visits and results, in SQLite beside the captures."""
