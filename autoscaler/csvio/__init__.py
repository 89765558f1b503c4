"""Reads and writes CSV files, as people and spreadsheets save them: traces, bills and reports."""
