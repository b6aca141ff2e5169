"""What all pages share: responses, forms, the confirmation, and how groups, people and times are shown."""
