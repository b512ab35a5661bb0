"""Training any torch network: its settings, the loop, and the learner around it."""
