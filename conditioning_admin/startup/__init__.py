"""What is checked and prepared before the dashboard serves."""
