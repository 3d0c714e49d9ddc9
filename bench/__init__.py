"""Check gotensor's results, then time it beside its peers and a plain copy. Run `python -m bench --help`."""
