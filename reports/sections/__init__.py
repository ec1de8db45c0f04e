"""The sections of the HTML report. Each turns a part of its content into tables and chart data."""
