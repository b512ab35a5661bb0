"""Labels from events, from files beside a recording and from a chosen column."""
