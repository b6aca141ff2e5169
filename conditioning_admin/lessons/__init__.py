"""Lessons: the groups that say the same thing, who agrees with each, and giving the best ones the slots."""
