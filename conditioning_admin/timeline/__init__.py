"""The History page: versions and changes in one timeline, one change in full, and the charts."""
