"""Standing rules, which judge new feedback and hold it. A new kind of rule goes in `kinds.py`."""
