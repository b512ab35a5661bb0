"""Events in long recordings: the target, the rule that finds them, and their figures."""
