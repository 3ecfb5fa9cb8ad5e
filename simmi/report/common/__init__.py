"""The pieces of every report: text, tables, figures and the page."""
